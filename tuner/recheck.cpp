// Times a sample of measured problems again: the prediction, and the configurations that were fastest then.
#include <fmt/format.h>

#include <algorithm>

#include "predictor/base/random.hpp"
#include "tuner/comparison.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t old_leaders = 16;
constexpr std::size_t drawn_others = 8;
constexpr std::size_t recheck_repeats = 3;
constexpr double allowed_drop = 0.02;

struct Findings {
  std::vector<double> shares_then;
  std::vector<double> shares_now;
  std::vector<double> time_ratios;
  std::vector<std::string> failures;
};

// Problems that the model never saw come first, since it remembers the winners of the others.
std::vector<const Sweep*> sample_of(const Table& table, const Model& model, const RecheckOptions& options) {
  std::vector<const Sweep*> sample;
  for (const Sweep& sweep : table.sweeps) {
    if (sweep.is_complete && !sweep.timings.empty() && (sweep.operand.empty() || find_operand(sweep.operand)))
      sample.push_back(&sweep);
  }
  Random(options.seed).shuffle(sample);
  std::stable_partition(sample.begin(), sample.end(), [&](const Sweep* sweep) {
    return !model.was_trained_on(to_record(*table.spec, sweep->problem), table.devices.front().name);
  });
  sample.resize(std::min(sample.size(), options.samples));
  if (sample.empty()) throw InputError("there is no complete sweep to time again");
  return sample;
}

void recheck_one(const Table& table, const Sweep& sweep, const Predictor& predictor, Backend& backend,
                 Findings& findings) {
  const Spec& spec = *table.spec;
  Evaluator evaluator(spec, backend.identity().device);
  evaluator.set_problem(sweep.problem);
  std::vector<Configuration> candidates = {predicted_configuration(predictor, sweep.problem, evaluator)};
  std::vector<Timing> old = sweep.timings;
  std::ranges::stable_sort(old, {}, &Timing::time_us);
  for (std::size_t rank = 0; rank < old.size(); rank += rank < old_leaders ? 1 : old.size() / drawn_others + 1) {
    const Configuration& configuration = table.configurations[old[rank].configuration];
    evaluator.set_configuration(configuration);
    if (configuration != candidates.front() && evaluator.broken_rule() == nullptr) candidates.push_back(configuration);
  }
  backend.build(evaluator, candidates);  // on all cores
  const std::vector<Measurement> fresh =
      backend.measure({sweep.problem, sweep.operand}, 0, candidates, recheck_repeats);
  if (fresh.front().outcome != Outcome::ok) {
    findings.failures.push_back(fmt::format("{} on {}: {}", describe(spec, candidates.front()),
                                            describe(spec, sweep.problem), to_string(fresh.front().outcome)));
    return;
  }
  double best_us = fresh.front().time_us;
  for (const Measurement& each : fresh)
    best_us = each.outcome == Outcome::ok ? std::min(best_us, each.time_us) : best_us;
  const double then_us = table.time_in(sweep.timings, candidates.front()).value_or(old.back().time_us);
  findings.shares_then.push_back(old.front().time_us / then_us);
  findings.shares_now.push_back(best_us / fresh.front().time_us);
  findings.time_ratios.push_back(fresh.front().time_us / then_us);
}

}  // namespace

RecheckResult recheck(const RecheckOptions& options, const Monitor& monitor) {
  check_options(options);
  const Target target(options.kernel, monitor);
  const Models models = target.models(options.model);
  for (const auto& model : models) check_model_matches(*model, *target.runnable().spec);
  const Store store = target.measurements(options.db);
  const auto backend = target.backend(options.backend, "");
  const Predictor predictor = target.predictor(models, backend->identity().device);
  const TableSelection selection = selection_of(predictor.model_device().name, options.backend.cache);
  const Table table = target.table(store, select_series(store, target.name, selection));

  Findings findings;
  const std::vector<const Sweep*> sample = sample_of(table, predictor.model(), options);
  for (std::size_t i = 0; i < sample.size(); ++i) {
    recheck_one(table, *sample[i], predictor, *backend, findings);
    monitor.report(
        {"timing", static_cast<double>(i + 1) / static_cast<double>(sample.size()), fmt::format("{} problems", i + 1)});
  }
  for (const std::string& failure : findings.failures) monitor.note("a prediction now fails: " + failure);

  const auto mean = [](const std::vector<double>& all) { return all.empty() ? 0 : summarise(all).geomean; };
  const auto text_of = [](const Toolchain& used) { return used.compiler + ", driver " + used.driver; };
  return {findings.failures.empty() && mean(findings.shares_now) >= mean(findings.shares_then) - allowed_drop,
          sample.size(),
          findings.failures.size(),
          mean(findings.shares_then),
          mean(findings.shares_now),
          mean(findings.time_ratios),
          text_of(table.toolchains.back()),
          text_of(backend->identity().toolchain)};
}

}  // namespace foretune::tuner
