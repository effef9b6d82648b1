#include <fmt/format.h>

#include "collector/carry_over.hpp"
#include "collector/collector.hpp"
#include "collector/gpu/harness.hpp"
#include "collector/sampling.hpp"
#include "predictor/space/enumerate.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {
namespace {

// Binaries describe the kernel as it is now, so measurements of an earlier revision are carried over first.
Ledger present_ledger(Store& store, const Kernel& kernel, const BuildSettings& settings) {
  std::optional<Ledger> ledger;
  for (Series series : select_series(store, kernel.spec->name, {})) {
    if (series.source_hash.empty())
      throw InputError(store.origin() + ": the measurements were imported, and have no binaries");
    series.spec = kernel.spec;
    series.source_hash = kernel.source_hash();
    Builds builds(kernel, series.device.architecture, settings);
    store.database().transaction([&] {
      ledger.emplace(renew_series(store, series, std::bind_front(&Builds::build, &builds), settings.monitor.note));
    });
  }
  return std::move(ledger).value();
}

std::vector<ListedProblem> problems_to_build(const Target& target, const Device& device, const Store* store,
                                             const BuildOptions& options) {
  const Kernel& kernel = target.runnable();
  std::vector<ListedProblem> problems = target.problems(*kernel.spec, options.problems);
  check_problems(*kernel.spec, device, problems);
  if (store != nullptr) {
    for (const auto& [id, stored] : store->problems(store->series(target.name).front().kernel_id))
      problems.push_back({bind_problem(*kernel.spec, stored.fields)});
  }
  if (options.samples || problems.empty()) {
    for (ListedProblem& problem :
         sample_problems(kernel, device, options.samples.value_or(default_sample_count), options.seed))
      problems.push_back(std::move(problem));
  }
  return problems;
}

}  // namespace

Document compile_ahead(const BuildOptions& options, const Monitor& monitor) {
  const Target target(options.kernel, monitor);
  const Kernel& kernel = target.runnable();
  const Models models =
      options.model.empty() ? Models{} : target.models_to_launch(options.model == model_in_use ? "" : options.model);
  const Device device = choose_device(options.device, models);
  const std::optional<Predictor> predictor =
      models.empty() ? std::nullopt : std::optional(target.predictor(models, device));
  std::optional<Store> store;
  std::optional<Ledger> ledger;
  if (!options.db.empty()) {
    Store::read(options.db);  // it must exist
    ledger.emplace(
        present_ledger(store.emplace(Store::write(options.db)), kernel, target.build_settings(options.backend)));
  }

  Builds builds(kernel, device.architecture, target.build_settings(options.backend));
  Evaluator evaluator(*kernel.spec, device);
  const std::vector<ListedProblem> problems = problems_to_build(target, device, store ? &*store : nullptr, options);
  std::vector<ProblemAndConfiguration> predicted;
  for (std::size_t i = 0; predictor && i < problems.size(); ++i) {
    evaluator.set_problem(problems[i].problem);
    predicted.emplace_back(problems[i].problem, predicted_configuration(*predictor, problems[i].problem, evaluator));
  }
  builds.build_ahead(device, predicted);
  for (const ListedProblem& listed : problems) {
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
    if (!is_built && failed++ == 0) monitor.note(fmt::format("{}failed: {}", label, build.failure.detail));
    binaries.push_back(Document::table({{"unit", label},
                                        {"outcome", to_string(build.failure.outcome)},
                                        {"registers", build.facts.registers},
                                        {"static_shared_bytes", build.facts.static_shared_bytes},
                                        {"stack_bytes", build.facts.stack_bytes}}));
  }
  return Document::table({{"architecture", device.architecture},
                          {"failed", failed},
                          {"binaries", binaries},
                          {"cache", cache_folder().string()}});
}

}  // namespace foretune::tuner
