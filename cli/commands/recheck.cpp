// Times a sample of measured problems again: the prediction, and the configurations that were fastest then.
#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/comparison.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "collector/station.hpp"
#include "kernels/compile/nvrtc.hpp"
#include "predictor/base/random.hpp"

namespace foretune {
namespace {

constexpr std::size_t default_problems = 40;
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
std::vector<const Sweep*> sample_of(const Table& table, const Model& model, const Arguments& arguments) {
  std::vector<const Sweep*> sample;
  for (const Sweep& sweep : table.sweeps) {
    if (sweep.is_complete && !sweep.timings.empty() && (sweep.operand.empty() || find_operand(sweep.operand)))
      sample.push_back(&sweep);
  }
  Random(arguments.seed).shuffle(sample);
  std::stable_partition(sample.begin(), sample.end(), [&](const Sweep* sweep) {
    return !model.was_trained_on(to_record(*table.spec, sweep->problem), table.devices.front().name);
  });
  sample.resize(std::min(sample.size(), arguments.samples.value_or(default_problems)));
  if (sample.empty()) throw InputError("there is no complete sweep to time again");
  return sample;
}

void recheck_one(const Table& table, const Sweep& sweep, const Predictor& predictor, Station& station,
                 Findings& findings) {
  const Spec& spec = *table.spec;
  Evaluator evaluator(spec, station.identity().device);
  evaluator.set_problem(sweep.problem);
  std::vector<Configuration> candidates = {predicted_configuration(predictor, sweep.problem, evaluator)};
  std::vector<Timing> old = sweep.timings;
  std::ranges::stable_sort(old, {}, &Timing::time_us);
  for (std::size_t rank = 0; rank < old.size(); rank += rank < old_leaders ? 1 : old.size() / drawn_others + 1) {
    const Configuration& configuration = table.configurations[old[rank].configuration];
    evaluator.set_configuration(configuration);
    if (configuration != candidates.front() && evaluator.broken_rule() == nullptr) candidates.push_back(configuration);
  }
  const std::vector<Measurement> fresh =
      station.measure({sweep.problem, sweep.operand}, 0, candidates, recheck_repeats);
  if (fresh.front().outcome != Outcome::ok) {
    findings.failures.push_back(fmt::format("{} on {}: {}", describe(spec, candidates.front()),
                                            describe(spec, sweep.problem), to_string(fresh.front().outcome)));
    return;
  }
  double best_us = fresh.front().time_us;
  for (const Measurement& each : fresh)
    best_us = each.outcome == Outcome::ok ? std::min(best_us, each.time_us) : best_us;
  const auto position = table.find(candidates.front());
  const double then_us = (position ? time_of(sweep.timings, *position) : std::nullopt).value_or(old.back().time_us);
  findings.shares_then.push_back(old.front().time_us / then_us);
  findings.shares_now.push_back(best_us / fresh.front().time_us);
  findings.time_ratios.push_back(fresh.front().time_us / then_us);
}

}  // namespace

int recheck_command(const Arguments& arguments) {
  const Target target = find_target(arguments);
  const Models models = require_models(target, arguments.model);
  const Store store = open_measurements(target, arguments);
  Station station(worker_command(), kernel_to_measure(target, arguments), rig_settings(arguments));
  const Predictor predictor = make_predictor(models, station.identity().device);
  TableSelection selection = selection_of(arguments);
  selection.device = predictor.model_device().name;
  const Table table = table_of(store, target, select_series(store, target.name, selection));

  Findings findings;
  const std::vector<const Sweep*> sample = sample_of(table, predictor.model(), arguments);
  std::optional<ProgressBar> bar(std::in_place, "timing");
  for (std::size_t i = 0; i < sample.size(); ++i) {
    recheck_one(table, *sample[i], predictor, station, findings);
    bar->update(static_cast<double>(i + 1) / static_cast<double>(sample.size()), fmt::format("{} problems", i + 1));
  }
  bar.reset();

  const auto mean = [](const std::vector<double>& all) { return all.empty() ? 0 : summarise(all).geomean; };
  const bool holds =
      findings.failures.empty() && mean(findings.shares_now) >= mean(findings.shares_then) - allowed_drop;
  const auto text_of = [](const Toolchain& used) { return used.compiler + ", driver " + used.driver; };
  const std::string then = text_of(table.toolchains.back());
  const std::string now =
      text_of({arguments.replay.empty() ? compiler_version() : "replay", station.identity().driver});
  for (const std::string& failure : findings.failures) note("a prediction now fails: " + failure);
  if (arguments.json) {
    print_json(Document::table({{"holds", holds},
                                {"problems", sample.size()},
                                {"share_then", mean(findings.shares_then)},
                                {"share_now", mean(findings.shares_now)},
                                {"time_ratio", mean(findings.time_ratios)},
                                {"failures", findings.failures.size()},
                                {"toolchain_then", then},
                                {"toolchain_now", now}}));
  } else {
    print_table({{"", "with", "share of optimum", "time"},
                 {"then", then, fmt::format("{:.4f}", mean(findings.shares_then)), "1.000"},
                 {"now", now, fmt::format("{:.4f}", mean(findings.shares_now)),
                  fmt::format("{:.3f}", mean(findings.time_ratios))}},
                2);
    fmt::print(
        "on {} problems, the model {}\n", sample.size(),
        holds ? "still holds" : "no longer holds; make another with 'foretune tune --from', into a new database");
  }
  return holds ? 0 : 1;
}

}  // namespace foretune
