#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/configuration_header.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/program.hpp"
#include "collector/worker/process.hpp"
#include "datasets/exchange/formats.hpp"
#include "datasets/store/archive.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

// With no --model, one is trained on the whole database, and not kept.
Models models_for_table(const Target& target, const Arguments& arguments, const std::string& beside) {
  if (!arguments.model.empty() || arguments.db.empty()) return require_models(target, arguments.model);
  const std::string file = concat(beside, '.', ::getpid(), ".ftm");
  Process training({helper_program("foretune-train"), "train", "--db=" + arguments.db, "--out=" + file, "--holdout=0",
                    "--", arguments.kernel},
                   {{STDERR_FILENO, STDOUT_FILENO}});
  if (training.wait() != 0)
    throw InputError("no model could be trained, so there is nothing to predict the table with");
  Models models = {read_model(file)};
  std::filesystem::remove(file);
  return models;
}

// The layer comes from FIELD=VALUE words, or else from the file's name. In a folder, the file gets vLLM's name.
std::string predicted_table(const Target& target, Arguments arguments, std::string& out) {
  VllmName name = VllmName::parse(out).value_or(VllmName{});
  if (!arguments.words.empty()) name.fields = parse_assignments(arguments.words);
  if (name.fields.empty())
    throw InputError("give the layer as words such as E=8 N=7168, or name the file as vLLM does");
  if (arguments.device.empty()) arguments.device = name.device;
  const bool is_folder = std::filesystem::is_directory(out);
  const std::string writable = is_folder ? out + "/table" : out;
  check_output(writable, {arguments.db, arguments.model});
  const Models models = models_for_table(target, arguments, writable);
  const Predictor predictor = make_predictor(models, choose_device(arguments, models));
  name.device = predictor.device().name;
  if (is_folder) out = std::filesystem::path(out) / name.file_name();
  return export_vllm(name.fields, [&](const Record& problem) { return predictor.predict(problem).configuration(); });
}

// All that the model can answer, its fallback included; or with --problems, only what it answers for those.
std::string header_of(const Target& target, const Arguments& arguments) {
  check_output(arguments.out, {arguments.model, arguments.problems, arguments.kernel});
  const Models models = require_models(target, arguments.model);
  const Predictor predictor = make_predictor(models, choose_device(arguments, models));
  const Model& model = predictor.model();
  Evaluator evaluator(*model.spec, predictor.device());
  std::vector<Configuration> configurations;
  if (!arguments.problems.empty()) {
    for (const ListedProblem& listed : read_problems(*model.spec, arguments.problems, note, target.describer()))
      configurations.push_back(predictor.predict(to_record(*model.spec, listed.problem)).details().configuration);
  } else {
    configurations = model.configurations;
    if (configurations.empty()) throw InputError("a model of winners can answer any configuration, so give --problems");
    for (const Problem& problem : model.examples) {
      evaluator.set_problem(problem);
      if (const auto fallback = default_configuration(evaluator); fallback && model.default_is_sound)
        configurations.push_back(*fallback);
    }
  }
  return configuration_header(*model.spec, configurations);
}

std::string measurements_as(const Target& target, const Arguments& arguments) {
  if (!arguments.words.empty() || !arguments.model.empty() || !arguments.problems.empty())
    throw InputError("a model and problems belong to --format vllm or header");
  const Store store = open_measurements(target, arguments);
  check_output(arguments.out, {store.origin()});
  const std::vector<Series> series = select_series(store, target.name, selection_of(arguments));
  return arguments.format == "csv"  ? export_csv(store, series)
         : arguments.format == "t4" ? export_t4(store, series)
                                    : make_archive(store, series);
}

}  // namespace

void export_command(const Arguments& arguments) {
  const Target target = find_target(arguments);
  std::string out = arguments.out;
  const std::string bytes = arguments.format == "vllm"     ? predicted_table(target, arguments, out)
                            : arguments.format == "header" ? header_of(target, arguments)
                                                           : measurements_as(target, arguments);
  publish_file(out, bytes);
  if (arguments.json) return print_json(Document::table({{"file", out}, {"bytes", bytes.size()}}));
  fmt::print("wrote {} ({} bytes)\n", out, bytes.size());
}

}  // namespace foretune
