#include <fmt/format.h>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/space/enumerate.hpp"
#include "tuner/target.hpp"

namespace foretune::cli {
namespace {

Document to_document(const Dim3& dims) { return Document::Array{dims.x, dims.y, dims.z}; }

Document to_document(const Spec& spec, const Launch& launch) {
  return Document::table({{"grid", to_document(launch.grid)},
                          {"block", to_document(launch.block)},
                          {"shared_bytes", launch.shared_bytes},
                          {"cluster", to_document(launch.cluster)},
                          {"function", spec.launches[launch.index].function}});
}

Document to_document(const Choice& choice) {
  const Spec& spec = *choice.details().spec;
  Document::Array launches;
  for (const Launch& launch : choice.launches()) launches.push_back(to_document(spec, launch));
  const Launch* main = main_launch(spec, choice.launches());
  return Document::table({{"config", choice.configuration()},
                          {"launch", main != nullptr ? to_document(spec, *main) : Document()},
                          {"launches", launches},
                          {"workspace_bytes", choice.workspace_bytes()},
                          {"source", to_string(choice.source())},
                          {"alternatives", Document::array(choice.alternatives())},
                          {"expected_share", choice.expected_share()},
                          {"outside_training_range", choice.outside_training_range()}});
}

std::string text_of(const Dim3& dims) {
  return dims.y * dims.z == 1 ? concat(dims.x) : concat(dims.x, 'x', dims.y, dims.z == 1 ? "" : concat('x', dims.z));
}

void print_choice(const Problem& problem, const Choice& choice) {
  const Spec& spec = *choice.details().spec;
  std::vector<std::vector<std::string>> rows = {
      {"problem", describe(spec, problem) + (choice.outside_training_range() ? " (outside the training range)" : "")},
      {std::string(to_string(choice.source())), describe(choice.configuration())}};
  if (const auto share = choice.expected_share())
    rows.push_back({"expected", fmt::format("{:.3f} of the optimum", *share)});
  for (const Launch& launch : choice.launches()) {
    rows.push_back(
        {"launch", fmt::format("{}: grid {}, block {},{} {} bytes of shared memory",
                               spec.launches[launch.index].function, text_of(launch.grid), text_of(launch.block),
                               launch.cluster.count() > 1 ? concat(" cluster ", text_of(launch.cluster), ',') : "",
                               with_commas(launch.shared_bytes))});
  }
  if (choice.workspace_bytes() > 0) rows.push_back({"workspace", with_commas(choice.workspace_bytes()) + " bytes"});
  for (const Record& other : choice.alternatives()) rows.push_back({"next", describe(other)});
  print_table(rows, 2);
}

Choice default_choice(const std::shared_ptr<const Spec>& spec, const Device& device, const Problem& problem,
                      const PredictOptions& options) {
  Evaluator evaluator(*spec, device);
  evaluator.set_limits(options.max_workspace_bytes, options.deterministic);
  evaluator.set_pruning(false);
  evaluator.set_problem(problem);
  evaluator.check_problem(problem);
  const auto configuration = default_configuration(evaluator, options.pinned);
  if (!configuration)
    throw InputError(
        fmt::format("{} has no model and no such default; give --model, or make one with 'foretune tune'", spec->name));
  if (evaluator.broken_rule() != nullptr)
    throw InputError(nothing_fits(evaluator, problem, device, {{*configuration, {}}}));
  return Choice(std::make_shared<Choice::Details>(Choice::Details{
      spec, *configuration, {}, evaluator.launches(), evaluator.integer(spec->workspace_bytes), Source::fallback}));
}

struct Question {
  std::string kernel, model, device;
  std::vector<std::string> fields, pins;
  Problems problems;
  std::optional<std::int64_t> max_workspace;
  PredictOptions options;
};

Flags question_flags(Question& question) {
  return Flags{kernel_flag(question.kernel),
               {"PROBLEM", &question.fields, "FIELD=VALUE", "One problem"},
               model_flag(question.model),
               device_flag(question.device),
               problems_flag(question.problems),
               {"--pin", &question.pins, "PARAMETER=VALUE", "Allow only this value"},
               {"--max-workspace", &question.max_workspace, "BYTES", "Allow no more workspace than this"},
               {"--deterministic", &question.options.deterministic, "",
                "Allow only configurations whose results never vary"}} +
         search_flags(question.options.top, question.options.beam);
}

int predict(const Question& question, const Invocation& invocation) {
  const Target target(question.kernel, console());
  const Models models = target.find_models(question.model);
  const Device device = choose_device(question.device, models);
  const std::optional<Predictor> predictor =
      models.empty() ? std::nullopt : std::optional(target.predictor(models, device));
  const std::shared_ptr<const Spec> spec = predictor ? predictor->model().spec : target.kernel->spec;
  if (!predictor) note(fmt::format("{} has no model, so the spec's default answers", target.name));
  if (!question.fields.empty() && !question.problems.empty())
    throw InputError("give either FIELD=VALUE words or --problems, not both");
  const std::vector<ListedProblem> problems = target.problems(
      *spec, question.problems.empty() ? Problems{.records = {parse_assignments(question.fields, spec.get())}}
                                       : question.problems);

  PredictOptions options = question.options;
  options.pinned = parse_assignments(question.pins, spec.get());
  options.max_workspace_bytes = question.max_workspace.value_or(options.max_workspace_bytes);

  for (const ListedProblem& listed : problems) {
    Choice choice;
    try {
      choice = predictor ? predictor->predict(to_record(*spec, listed.problem), options)
                         : default_choice(spec, device, listed.problem, options);
    } catch (const InputError& error) {
      throw InputError(concat(listed.place, listed.place.empty() ? "" : ": ", error.what()));
    }
    if (invocation.json) {
      Document line = to_document(choice);
      line.set("device", device.name);
      line.set("model_device", predictor ? Document(predictor->model_device().name) : Document());
      print_json(line);
    } else {
      if (&listed != problems.data()) fmt::print("\n");
      print_choice(listed.problem, choice);
    }
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return command("predict", "Print the configuration that is predicted to be fastest", predict, question_flags);
}

}  // namespace foretune::cli
