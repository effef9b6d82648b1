#include <fmt/format.h>

#include <filesystem>

#include "datasets/exchange/formats.hpp"
#include "datasets/store/archive.hpp"
#include "datasets/store/merge.hpp"
#include "model/device_part.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/space/enumerate.hpp"
#include "tuner/configuration_header.hpp"
#include "tuner/output_file.hpp"
#include "tuner/target.hpp"
#include "tuner/vllm_table.hpp"

namespace foretune::tuner {
namespace {

// All that the model can answer, its fallback included; or with --problems, only what it answers for those.
std::string header_of(const Target& target, const ExportOptions& options) {
  const Models models = target.models(options.model);
  const Predictor predictor = target.predictor(models, choose_device(options.device, models));
  const Model& model = predictor.model();
  Evaluator evaluator(*model.spec, predictor.device());
  std::vector<Configuration> configurations;
  if (!options.problems.empty()) {
    for (const ListedProblem& listed : target.problems(*model.spec, options.problems))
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

std::string model_of(const Target& target, const ExportOptions& options) {
  const Models models = target.models(options.model);
  const Predictor predictor = target.predictor(models, choose_device(options.device, models));
  const Model& whole = predictor.model();
  return encode_model(part_for_device(whole, Device::closest(predictor.device(), whole.devices)));
}

// An archive may grow, but what it holds is never dropped.
void check_archive_is_kept(const std::string& out, const Store& store, const std::vector<Series>& series) {
  if (!is_archive(out)) return;
  Store both = Store::in_memory();
  merge(store, series, both);
  if (const std::size_t lost = merge(Store::read(out), both).added; lost > 0)
    throw InputError(fmt::format(
        "{} holds {} measurements that this export lacks, and is not written over. Merge or remove it first", out,
        lost));
}

std::string measurements_as(const Target& target, const ExportOptions& options) {
  if (!options.layer.empty() || !options.model.empty() || !options.problems.empty())
    throw InputError("a model and problems belong to --format vllm, sglang, header or model");
  const Store store = target.measurements(options.db);
  const std::vector<Series> series = select_series(store, target.name, selection_of(options.device, options.cache));
  check_archive_is_kept(options.out, store, series);
  return options.format == "archive" ? make_archive(store, series) : format_named(options.format).write(store, series);
}

}  // namespace

ExportResult export_file(const ExportOptions& options, const Monitor& monitor) {
  check_options(options);
  const Target target(options.kernel, monitor);
  const bool is_table = options.format == "vllm" || options.format == "sglang";
  std::error_code ignored;  // check_output says why a folder cannot be made
  if (is_table && options.out.ends_with('/')) std::filesystem::create_directories(options.out, ignored);
  if (!is_table || !std::filesystem::is_directory(options.out)) {
    const Writing writing = options.format == "archive" ? Writing::archive
                            : options.format == "model" ? Writing::model
                                                        : Writing::other;
    check_output(options.out, writing, {options.db, options.problems.file, options.model}, target.kernel);
  }
  std::string out = options.out;
  const std::string bytes = is_table                     ? predicted_table(target, options, out)
                            : options.format == "header" ? header_of(target, options)
                            : options.format == "model"  ? model_of(target, options)
                                                         : measurements_as(target, options);
  publish_file(out, bytes);
  return {out, bytes.size()};
}

}  // namespace foretune::tuner
