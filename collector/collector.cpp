#include "collector/collector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <set>

#include "collector/carry_over.hpp"
#include "datasets/store/vendor_times.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/text.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

using Clock = std::chrono::steady_clock;

// Bounds what a worker holds, and what a kill loses.
constexpr std::size_t candidates_per_commit = 4096;
// Each fault costs a restart or a time-out, and one already keeps a configuration from being predicted.
constexpr int max_faults = 2;
// One problem can be degenerate, such as a softmax of one column. If this many in a row are, the kernel is at fault.
constexpr std::size_t max_unverifiable = 3;
constexpr double short_problem_us = 50;
// Of a budget. The library can take longer to plan one problem than a few contenders take to measure.
constexpr double part_for_vendor = 0.25;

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

Collector::Collector(Backend& backend, Store& store, Monitor monitor)
    : backend_(backend),
      store_(store),
      spec_(*backend.kernel().spec),
      monitor_(std::move(monitor)),
      evaluator_(spec_, backend.identity().device) {
  const auto& [device, cache, timer, toolchain, source_hash] = backend.identity();
  const Series series{0, 0, 0, backend.kernel().spec, source_hash, device, to_string(cache), timer};
  store.database().transaction([&] {
    ledger_.emplace(renew_series(store, series, std::bind_front(&Backend::build, &backend), monitor_.note));
    toolchain_id_ = store.add_toolchain(backend.identity().toolchain);
    vendor_times_ = vendor_times(store, ledger_->series());
  });
}

void Collector::require_verifiable(const ListedProblem& problem, const CollectReport& report) {
  const std::string reason = backend_.why_unverifiable(problem);
  if (reason.empty()) return;
  const bool is_every_problem = report.sweeps_done + report.sweeps_found_complete == 0 &&
                                report.sweeps_unavailable + 1 >= std::min(max_unverifiable, report.sweeps);
  if (!is_every_problem) throw ProblemUnavailable(reason + ", so a wrong result could pass");
  throw InputError(fmt::format(
      "{}: results cannot be verified: for {}, {}. Does the kernel read memory that the spec does not fill, such as a "
      "__constant__ array? If that result is meant, give the output 'constant = true'",
      spec_.origin, describe(spec_, problem.problem), reason));
}

// Second passes come last, as far as can be from the first.
std::vector<Collector::Work> Collector::plan(const std::vector<CollectTask>& tasks, CollectReport& report,
                                             std::vector<Work>& without_vendor) {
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
          if (pass == 0 && !vendor_times_.contains(stored.problem_id)) without_vendor.push_back({&task, stored});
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
    results[i] = built[i].failure;
    if (faults != faults_.end() && faults->second >= max_faults)
      results[i] = {Outcome::skipped, 0, 0, "it crashed or hung on other problems"};
    if (results[i].outcome == Outcome::ok) runnable.push_back(candidates[i]);
  }
  std::vector<Measurement> measured;
  try {
    measured = backend_.measure(work.task->problem, work.sweep.pass, runnable, 1);
  } catch (const BackendLost& lost) {
    store_.database().transaction([&] {
      store_.add_measurement(
          work.sweep.id, {ledger_->configuration_id(lost.culprit), toolchain_id_, {lost.outcome, 0, 0, lost.what()}});
    });
    throw Error(fmt::format("{}. That is recorded, and a new process resumes without it", lost.what()));
  }
  for (std::size_t i = 0, next = 0; i < results.size(); ++i) {
    if (results[i].outcome != Outcome::ok) continue;
    results[i] = std::move(measured[next++]);
    if (is_fault(results[i].outcome)) ++faults_[candidates[i]];
  }
  return results;
}

void Collector::measure_vendor(const Work& work, CollectReport& report) {
  if (vendor_is_missing_ || report.vendor_seconds_left <= 0 || work.sweep.pass != 0 ||
      vendor_times_.contains(work.sweep.problem_id))
    return;
  const auto start = Clock::now();
  std::optional<VendorTime> time;
  try {
    time = backend_.measure_vendor(work.task->problem);
  } catch (const ProblemUnavailable& error) {
    report.vendor_failures.push_back(fmt::format("{}: {}", describe(spec_, work.task->problem.problem), error.what()));
  } catch (const InputError& error) {
    vendor_is_missing_ = true;
    monitor_.note(fmt::format("the vendor's library is not timed, so no model can expect it to win: {}", error.what()));
  }
  report.vendor_seconds_left -= seconds_since(start);
  if (!time) return;
  store_.database().transaction([&] { add_vendor_time(store_, ledger_->series().id, work.sweep.problem_id, *time); });
  vendor_times_[work.sweep.problem_id] = *time;
}

double Collector::sweep(const Work& work, CollectReport& report) {
  evaluator_.set_problem(work.task->problem.problem);
  const CollectTask& task = *work.task;
  std::vector<Configuration> remaining = task.is_complete ? valid_configurations(evaluator_) : task.only;
  if (remaining.empty())
    throw ProblemUnavailable(nothing_fits(evaluator_, work.task->problem.problem, backend_.identity().device, {}));
  require_verifiable(task.problem, report);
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
    const auto start = Clock::now();
    const std::vector<BuiltCandidate> built = backend_.build(evaluator_, candidates);
    report.compile_seconds += seconds_since(start);
    const std::vector<Measurement> results = measure(work, candidates, built);
    store_.database().transaction([&] {
      ledger_->add_builds(backend_.identity().device.architecture, candidates, built);
      for (std::size_t i = 0; i < results.size(); ++i)
        store_.add_measurement(work.sweep.id, {ledger_->configuration_id(candidates[i]), toolchain_id_, results[i]});
      if (rest.empty() && task.is_complete) store_.mark_complete(work.sweep.id);
    });
    report.pairs += results.size();
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].outcome == Outcome::ok) best_us = std::min(best_us, results[i].time_us);
      if (results[i].outcome == Outcome::ok && !task.only.empty() && candidates[i] == task.only.front())
        first_us = results[i].time_us;
      const std::string outcome(to_string(results[i].outcome));
      if (report.outcomes[outcome]++ > 0 || results[i].outcome == Outcome::ok) continue;
      report.examples[outcome] = fmt::format("{} on {}: {}", describe(spec_, candidates[i]),
                                             describe(spec_, work.task->problem.problem), results[i].detail);
    }
  } while (!rest.empty());
  if (!task.only.empty() && std::isfinite(best_us))
    report.first_log_shares += std::log(std::max(best_us / first_us, 0.5));
  return best_us;
}

CollectReport Collector::run(const std::vector<CollectTask>& tasks, const CollectLimits& limits) {
  const auto start = Clock::now();
  const std::size_t dropped_before = backend_.dropped_records();
  CollectReport report{{backend_.identity().device}};
  if (limits.deadline)
    report.vendor_seconds_left = part_for_vendor * std::chrono::duration<double>(*limits.deadline - start).count();
  std::vector<Work> without_vendor;
  const std::vector<Work> works = plan(tasks, report, without_vendor);
  for (std::size_t i = 0; i < without_vendor.size(); ++i) {
    const std::size_t known = vendor_times_.size();
    measure_vendor(without_vendor[i], report);
    if (vendor_times_.size() == known) continue;
    monitor_.report({"timing the vendor's library",
                     static_cast<double>(i + 1) / static_cast<double>(without_vendor.size()),
                     fmt::format("{} of {} earlier sweeps", i + 1, without_vendor.size())});
  }
  for (const Work& work : works) {
    if ((limits.deadline && Clock::now() > *limits.deadline) || report.pairs >= limits.pairs) break;
    const CollectReport before = report;
    double best_us = short_problem_us;
    try {
      best_us = sweep(work, report);
      ++report.sweeps_done;
    } catch (const ProblemUnavailable& error) {
      ++report.sweeps_unavailable;
      monitor_.note(fmt::format("left out {}: {}", describe(spec_, work.task->problem.problem), error.what()));
    }
    report.seconds = seconds_since(start);
    if (best_us < short_problem_us) {
      report.short_pairs += report.pairs - before.pairs;
      report.short_seconds += report.seconds - before.seconds - (report.compile_seconds - before.compile_seconds);
    }
    if (report.sweeps_done > before.sweeps_done) measure_vendor(work, report);
    report.seconds = seconds_since(start);
    const std::size_t done = report.sweeps_done + report.sweeps_unavailable;
    const double of_budget =
        limits.deadline ? std::chrono::duration<double>(Clock::now() - start) / (*limits.deadline - start) : 0;
    monitor_.report({"collecting",
                     std::clamp(of_budget, static_cast<double>(done) / static_cast<double>(works.size()), 1.0),
                     fmt::format("{} of {} sweeps, {} pairs", done + report.sweeps_found_complete, report.sweeps,
                                 with_commas(static_cast<std::int64_t>(report.pairs)))});
  }
  report.dropped_records = backend_.dropped_records() - dropped_before;
  if (report.dropped_records > 0)
    monitor_.note(fmt::format("CUPTI lost {} records, and the runs around them were repeated", report.dropped_records));
  if (!report.vendor_failures.empty())
    monitor_.note(fmt::format("the vendor's library failed on {} problems, such as {}", report.vendor_failures.size(),
                              report.vendor_failures.front()));
  for (const auto& [outcome, example] : report.examples)
    monitor_.note(fmt::format("{} × {}, such as {}", report.outcomes.at(outcome), outcome, example));
  if (report.sweeps_unavailable > 0 && report.sweeps_unavailable == report.sweeps)
    throw InputError("none of the problems could be measured");
  if (report.pairs > 0 && report.sweeps_found_complete == 0 && !report.outcomes.contains("ok"))
    throw InputError(fmt::format("no configuration of {} ran correctly", spec_.name));
  return report;
}

}  // namespace foretune
