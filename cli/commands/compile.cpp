#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "collector/carry_over.hpp"
#include "collector/collector.hpp"
#include "collector/gpu/harness.hpp"
#include "collector/sampling.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

// Binaries describe the kernel as it is now, so measurements of an earlier revision are carried over first.
Ledger present_ledger(Store& store, const Kernel& kernel, const Arguments& arguments) {
  std::optional<Ledger> ledger;
  for (Series series : select_series(store, kernel.spec->name, {})) {
    if (series.source_hash.empty())
      throw InputError(store.origin() + ": the measurements were imported, and have no binaries");
    series.spec = kernel.spec;
    series.source_hash = kernel.source_hash();
    Builds builds(worker_command(), kernel, series.device.architecture, build_settings(arguments));
    store.database().transaction([&] { ledger.emplace(renew_series(store, series, kernel, &builds, note)); });
  }
  return std::move(ledger).value();
}

std::vector<ListedProblem> problems_to_build(const Target& target, const Device& device, const Store* store,
                                             const Arguments& arguments) {
  const Kernel& kernel = target.runnable();
  std::vector<ListedProblem> problems;
  if (!arguments.problems.empty()) problems = read_problems(*kernel.spec, arguments.problems, note, target.describer());
  check_problems(*kernel.spec, device, problems);
  if (store != nullptr) {
    for (const auto& [id, stored] : store->problems(store->series(target.name).front().kernel_id))
      problems.push_back({bind_problem(*kernel.spec, stored.fields)});
  }
  if (arguments.samples || problems.empty()) {
    for (ListedProblem& problem :
         sample_problems(kernel, device, arguments.samples.value_or(default_sample_count), arguments.seed))
      problems.push_back(std::move(problem));
  }
  return problems;
}

}  // namespace

void compile_command(const Arguments& arguments) {
  const Target target = find_target(arguments);
  const Kernel& kernel = target.runnable();
  const Models models =
      arguments.model.empty() ? Models{} : require_models(target, arguments.model == "shipped" ? "" : arguments.model);
  const Device device = choose_device(arguments, models);
  const std::optional<Predictor> predictor =
      models.empty() ? std::nullopt : std::optional(make_predictor(models, device));
  std::optional<Store> store;
  std::optional<Ledger> ledger;
  if (!arguments.db.empty()) {
    Store::read(arguments.db);  // it must exist
    ledger.emplace(present_ledger(store.emplace(Store::write(arguments.db)), kernel, arguments));
  }

  Builds builds(worker_command(), kernel, device.architecture, build_settings(arguments));
  Evaluator evaluator(*kernel.spec, device);
  for (const ListedProblem& listed : problems_to_build(target, device, store ? &*store : nullptr, arguments)) {
    evaluator.set_problem(listed.problem);
    const std::vector<Configuration> candidates =
        predictor ? std::vector<Configuration>{predicted_configuration(*predictor, listed.problem, evaluator)}
                  : valid_configurations(evaluator);
    const std::vector<BuiltCandidate> built = builds.build(evaluator, candidates);
    if (!predictor && !candidates.empty()) compile_reference(kernel, evaluator, device.architecture);
    if (ledger) store->database().transaction([&] { ledger->add_builds(device.architecture, candidates, built); });
  }
  if (!predictor) Harness::compile_for(device.architecture);

  Document::Array binaries;
  std::size_t failed = 0;
  for (const auto& [label, build] : builds.all()) {
    const bool is_built = build.failure.outcome == Outcome::ok;
    if (!is_built && failed++ == 0) note(fmt::format("{}failed: {}", label, build.failure.detail));
    binaries.push_back(Document::table({{"unit", label},
                                        {"outcome", to_string(build.failure.outcome)},
                                        {"registers", build.facts.registers},
                                        {"static_shared_bytes", build.facts.static_shared_bytes},
                                        {"stack_bytes", build.facts.stack_bytes}}));
  }
  if (arguments.json)
    return print_json(
        Document::table({{"architecture", device.architecture}, {"failed", failed}, {"binaries", binaries}}));
  fmt::print("{} binaries for sm_{} are in {}; {} failed to compile\n", binaries.size() - failed, device.architecture,
             cache_folder().string(), failed);
}

}  // namespace foretune
