#include "collector/collector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>

#include "collector/carry_over.hpp"
#include "kernels/compile/nvrtc.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

using Clock = std::chrono::steady_clock;

// Bounds what a worker holds, and what a kill loses.
constexpr std::size_t candidates_per_commit = 4096;
// Each fault costs a restart or a time-out, and one already keeps a configuration from being predicted.
constexpr int max_faults = 2;

bool is_fault(Outcome outcome) {
  return outcome == Outcome::crash || outcome == Outcome::timeout || outcome == Outcome::out_of_bounds ||
         outcome == Outcome::launch_error;
}

}  // namespace

void check_problems(const Spec& spec, const Device& device, std::span<const ListedProblem> problems) {
  Evaluator evaluator(spec, device);
  for (const ListedProblem& listed : problems) {
    try {
      evaluator.set_problem(listed.problem);
      evaluator.check_problem(listed.problem);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", listed.place, error.what()));
    }
  }
}

Collector::Collector(Station& station, Store& store, CollectSettings settings)
    : station_(station),
      store_(store),
      kernel_(station.kernel()),
      settings_(std::move(settings)),
      is_replay_(!station.settings().replay.empty()),
      evaluator_(*kernel_.spec, station.identity().device),
      builds_(station.command(), kernel_, station.identity().device.architecture, settings_.builds) {
  const RigIdentity& rig = station.identity();
  const std::string source_hash = kernel_.spec->launches.empty() ? "" : kernel_.source_hash();
  store.database().transaction([&] {
    const Series series{0, 0, 0, kernel_.spec, source_hash, rig.device, to_string(station.settings().cache), rig.timer};
    ledger_.emplace(renew_series(store, series, kernel_, is_replay_ ? nullptr : &builds_, settings_.warn));
    toolchain_id_ = store.add_toolchain({is_replay_ ? "replay" : compiler_version(), rig.driver});
  });
}

// Second passes come last, as far as can be from the first.
std::vector<Collector::Work> Collector::plan(const std::vector<CollectTask>& tasks, CollectReport& report) {
  std::vector<Work> works;
  std::set<Id> planned;
  store_.database().transaction([&] {
    for (const std::int64_t pass : {0, 1}) {
      for (const CollectTask& task : tasks) {
        if (pass == 1 && !task.is_test) continue;
        const StoredSweep stored =
            store_.add_sweep(ledger_->series().id, ledger_->problem_id(task.problem, task.is_test), pass);
        if (!planned.insert(stored.id).second) continue;
        ++report.sweeps;
        if (stored.is_complete) {
          ++report.sweeps_found_complete;
        } else {
          works.push_back({&task, stored});
        }
      }
    }
  });
  return works;
}

std::vector<Measurement> Collector::measure(const Work& work, std::span<const Configuration> candidates,
                                            std::span<const BuiltCandidate> built) {
  std::vector<Measurement> results(candidates.size());
  std::vector<Configuration> runnable;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto faults = faults_.find(candidates[i]);
    if (!built.empty()) results[i] = built[i].failure;
    if (faults != faults_.end() && faults->second >= max_faults)
      results[i] = {Outcome::skipped, 0, 0, "it crashed or hung on other problems"};
    if (results[i].outcome == Outcome::ok) runnable.push_back(candidates[i]);
  }
  std::vector<Measurement> measured = station_.measure(work.task->problem, work.sweep.pass, runnable);
  for (std::size_t i = 0, next = 0; i < results.size(); ++i) {
    if (results[i].outcome != Outcome::ok) continue;
    results[i] = std::move(measured[next++]);
    if (is_fault(results[i].outcome)) ++faults_[candidates[i]];
  }
  return results;
}

double Collector::sweep(const Work& work, CollectReport& report) {
  evaluator_.set_problem(work.task->problem.problem);
  const CollectTask& task = *work.task;
  std::vector<Configuration> remaining = task.is_complete ? valid_configurations(evaluator_) : task.only;
  if (remaining.empty())
    throw ProblemUnavailable(nothing_fits(evaluator_, work.task->problem.problem, station_.identity().device, {}));
  std::set<Id> measured;
  for (const StoredMeasurement& row : store_.measurements(work.sweep.id)) measured.insert(row.configuration_id);
  if (!measured.empty()) {
    store_.database().transaction([&] {
      std::erase_if(remaining, [&](const Configuration& configuration) {
        return measured.contains(ledger_->configuration_id(configuration));
      });
    });
  }

  double best_us = std::numeric_limits<double>::infinity();
  double first_us = best_us;
  std::span<const Configuration> rest = remaining;
  do {
    const auto candidates = rest.first(std::min(rest.size(), candidates_per_commit));
    rest = rest.subspan(candidates.size());
    const std::vector<BuiltCandidate> built =
        is_replay_ ? std::vector<BuiltCandidate>() : builds_.build(evaluator_, candidates);
    const std::vector<Measurement> results = measure(work, candidates, built);
    store_.database().transaction([&] {
      ledger_->add_builds(builds_.architecture(), candidates, built);
      for (std::size_t i = 0; i < results.size(); ++i)
        store_.add_measurement(work.sweep.id, {ledger_->configuration_id(candidates[i]), toolchain_id_, results[i]});
      if (rest.empty() && task.is_complete) store_.mark_complete(work.sweep.id);
    });
    report.pairs += results.size();
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].outcome == Outcome::ok) best_us = std::min(best_us, results[i].time_us);
      if (results[i].outcome == Outcome::ok && !task.only.empty() && candidates[i] == task.only.front())
        first_us = results[i].time_us;
      if (report.outcomes[results[i].outcome]++ > 0 || results[i].outcome == Outcome::ok) continue;
      report.examples[results[i].outcome] =
          fmt::format("{} on {}: {}", describe(*kernel_.spec, candidates[i]),
                      describe(*kernel_.spec, work.task->problem.problem), results[i].detail);
    }
  } while (!rest.empty());
  if (!task.only.empty() && std::isfinite(best_us))
    report.first_log_shares += std::log(std::max(best_us / first_us, 0.5));
  return best_us;
}

CollectReport Collector::run(const std::vector<CollectTask>& tasks) {
  const auto start = Clock::now();
  const double compile_seconds_before = builds_.time_spent().count();
  CollectReport report{station_.identity().device};
  for (const Work& work : plan(tasks, report)) {
    const CollectLimits& limits = settings_.limits;
    if ((limits.deadline && Clock::now() > *limits.deadline) || report.pairs >= limits.pairs) break;
    const CollectReport before = report;
    double best_us = short_problem_us;
    try {
      best_us = sweep(work, report);
      ++report.sweeps_done;
    } catch (const ProblemUnavailable& error) {
      ++report.sweeps_unavailable;
      settings_.warn(fmt::format("left out {}: {}", describe(*kernel_.spec, work.task->problem.problem), error.what()));
    }
    report.seconds = seconds_since(start);
    report.compile_seconds = builds_.time_spent().count() - compile_seconds_before;
    if (best_us < short_problem_us) {
      report.short_pairs += report.pairs - before.pairs;
      report.short_seconds += report.seconds - before.seconds - (report.compile_seconds - before.compile_seconds);
    }
    settings_.progress(report);
  }
  return report;
}

}  // namespace foretune
