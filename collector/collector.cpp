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
// Near a deadline, binaries are measured after this many turns of every compiler, so that little is compiled in vain.
constexpr std::size_t turns_per_commit = 4;
// The work in hand may run over by one part in this many of a budget.
constexpr int overrun_divisor = 20;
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

CollectLimits CollectLimits::within(std::chrono::milliseconds budget, std::optional<std::size_t> measurements) {
  CollectLimits limits;
  limits.pairs = measurements.value_or(limits.pairs);
  if (budget.count() == 0) return limits;
  budget = std::min<std::chrono::milliseconds>(budget, std::chrono::years(10));  // the clock counts nanoseconds
  limits.deadline = Clock::now() + budget;
  limits.cutoff = limits.deadline + budget / overrun_divisor;
  return limits;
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
  if (last_verified_ == problem.problem) return;
  const std::string reason = backend_.why_unverifiable(problem);
  if (reason.empty()) {
    last_verified_ = problem.problem;
    return;
  }
  const bool is_every_problem = report.pairs + report.sweeps_done + report.sweeps_found_complete == 0 &&
                                report.sweeps_unavailable + 1 >= std::min(max_unverifiable, report.sweeps);
  if (!is_every_problem) throw ProblemUnavailable(reason + ", so a wrong result could pass");
  throw InputError(fmt::format(
      "{}: results cannot be verified: for {}, {}. Does the kernel read memory that the spec does not fill, such as a "
      "__constant__ array? Make that an argument with 'variable = true'. If the result is meant, give the output "
      "'constant = true'",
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
          if (pass == 0 && !vendor_times_.contains(stored.problem_id))
            without_vendor.push_back({&task.problem, stored});
        } else {
          works.push_back({&task.problem, stored});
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
    measured = backend_.measure(*work.problem, work.sweep.pass, runnable, 1);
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
    time = backend_.measure_vendor(*work.problem);
  } catch (const ProblemUnavailable& error) {
    report.vendor_failures.push_back(fmt::format("{}: {}", describe(spec_, work.problem->problem), error.what()));
  } catch (const OutOfTime&) {
    report.vendor_seconds_left = 0;
  } catch (const InputError& error) {
    vendor_is_missing_ = true;
    monitor_.note(fmt::format("the vendor's library is not timed, so no model can expect it to win: {}", error.what()));
  }
  report.vendor_seconds_left -= seconds_since(start);
  if (!time) return;
  store_.database().transaction([&] { add_vendor_time(store_, ledger_->series().id, work.sweep.problem_id, *time); });
  vendor_times_[work.sweep.problem_id] = *time;
}

std::vector<Measurement> Collector::commit(const Work& work, std::span<const Configuration> candidates, bool completes,
                                           CollectReport& report) {
  const auto start = Clock::now();
  const std::vector<BuiltCandidate> built = backend_.build(evaluator_, candidates);
  const double compile_seconds = seconds_since(start);
  const std::size_t dropped_before = backend_.dropped_records();
  std::vector<Measurement> results = measure(work, candidates, built);
  store_.database().transaction([&] {
    ledger_->add_builds(backend_.identity().device.architecture, candidates, built);
    for (std::size_t i = 0; i < results.size(); ++i)
      store_.add_measurement(work.sweep.id, {ledger_->configuration_id(candidates[i]), toolchain_id_, results[i]});
    if (completes) store_.mark_complete(work.sweep.id);
  });
  report.pairs += results.size();
  report.sweeps_done += completes ? 1 : 0;
  report.compile_seconds += compile_seconds;
  report.dropped_records += backend_.dropped_records() - dropped_before;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string outcome(to_string(results[i].outcome));
    if (report.outcomes[outcome]++ > 0 || results[i].outcome == Outcome::ok) continue;
    report.examples[outcome] = fmt::format("{} on {}: {}", describe(spec_, candidates[i]),
                                           describe(spec_, work.problem->problem), results[i].detail);
  }
  return results;
}

std::vector<Measurement> Collector::visit(const ListedProblem& problem, std::span<const Configuration> candidates,
                                          bool completes, CollectReport& report) {
  require_verifiable(problem, report);
  Work work{&problem, {}};
  store_.database().transaction(
      [&] { work.sweep = store_.add_sweep(ledger_->series().id, ledger_->problem_id(problem, false), 0); });
  evaluator_.set_problem(problem.problem);
  std::vector<Measurement> results = commit(work, candidates, completes, report);
  measure_vendor(work, report);
  return results;
}

std::vector<Measured> Collector::measured(const std::vector<CollectTask>& tasks) const {
  std::map<Id, StoredSweep> sweeps;
  for (const StoredSweep& sweep : store_.sweeps(ledger_->series().id)) {
    if (sweep.pass == 0) sweeps[sweep.problem_id] = sweep;
  }
  std::vector<Measured> all;
  all.reserve(tasks.size());
  for (const CollectTask& task : tasks) {
    const auto sweep = sweeps.find(ledger_->earlier_id(task.problem.problem).value_or(-1));
    all.push_back(sweep != sweeps.end() ? ledger_->measured(sweep->second) : Measured());
  }
  return all;
}

std::size_t Collector::next_commit(std::span<const Configuration> rest, const CollectLimits& limits) {
  const std::size_t most = std::min(rest.size(), candidates_per_commit);
  if (limits.deadline == never || backend_.compile_width() == 0) return most;
  std::set<BinaryKey> missing;
  std::size_t count = 0;
  while (count < most && missing.size() < turns_per_commit * backend_.compile_width()) {
    evaluator_.set_configuration(rest[count++]);
    for (const BinaryKey key : backend_.missing_binaries(evaluator_)) missing.insert(key);
  }
  return count;
}

bool Collector::sweep_one(const Work& work, const CollectLimits& limits, CollectReport& report) {
  const auto start = Clock::now();
  const CollectResult before = report;
  evaluator_.set_problem(work.problem->problem);
  std::optional<RecordedSweep> recorded = backend_.recorded(work.problem->problem, work.sweep.pass);
  auto [remaining, is_whole] = recorded ? std::move(*recorded) : RecordedSweep{valid_configurations(evaluator_), true};
  if (remaining.empty()) {
    throw ProblemUnavailable(recorded
                                 ? "the recording has no valid configuration of it"
                                 : nothing_fits(evaluator_, work.problem->problem, backend_.identity().device, {}));
  }
  require_verifiable(*work.problem, report);
  const Measured known = ledger_->measured(work.sweep);
  std::erase_if(remaining, [&](const Configuration& configuration) { return known.contains(configuration); });

  bool is_short = false;
  std::span<const Configuration> rest = remaining;
  do {
    const auto candidates = rest.first(std::min(next_commit(rest, limits), limits.pairs - report.pairs));
    rest = rest.subspan(candidates.size());
    for (const Measurement& result : commit(work, candidates, rest.empty() && is_whole, report))
      is_short = is_short || (result.outcome == Outcome::ok && result.time_us < short_problem_us);
  } while (!rest.empty() && report.pairs < limits.pairs);
  if (is_short) {
    report.short_pairs += report.pairs - before.pairs;
    report.short_seconds += seconds_since(start) - (report.compile_seconds - before.compile_seconds);
  }
  return rest.empty();
}

void Collector::sweep(const std::vector<CollectTask>& tasks, const CollectLimits& limits, CollectReport& report) {
  const auto start = Clock::now();
  const ScopedDeadline deadline(backend_, limits.cutoff);
  if (limits.deadline != never)
    report.vendor_seconds_left = part_for_vendor * std::chrono::duration<double>(limits.deadline - start).count();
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
  for (std::size_t done = 1; done <= works.size() && !limits.are_reached(report); ++done) {
    const Work& work = works[done - 1];
    try {
      if (!sweep_one(work, limits, report)) break;
      measure_vendor(work, report);
    } catch (const ProblemUnavailable& error) {
      ++report.sweeps_unavailable;
      monitor_.note(fmt::format("left out {}: {}", describe(spec_, work.problem->problem), error.what()));
    } catch (const OutOfTime&) {
      break;
    }
    const double of_budget = std::chrono::duration<double>(Clock::now() - start) / (limits.deadline - start);
    monitor_.report({"collecting",
                     std::clamp(of_budget, static_cast<double>(done) / static_cast<double>(works.size()), 1.0),
                     fmt::format("{} of {} sweeps, {} pairs", done + report.sweeps_found_complete, report.sweeps,
                                 with_commas(static_cast<std::int64_t>(report.pairs)))});
  }
  report.seconds += seconds_since(start);
}

CollectReport Collector::run(const std::vector<CollectTask>& tasks, const CollectLimits& limits) {
  CollectReport report{{backend_.identity().device}};
  sweep(tasks, limits, report);
  conclude(report);
  return report;
}

void Collector::conclude(const CollectReport& report) const {
  if (report.dropped_records > 0)
    monitor_.note(fmt::format("CUPTI lost {} records, and the runs around them were repeated", report.dropped_records));
  if (!report.vendor_failures.empty())
    monitor_.note(fmt::format("the vendor's library failed on {} problems, such as {}", report.vendor_failures.size(),
                              report.vendor_failures.front()));
  for (const auto& [outcome, example] : report.examples)
    monitor_.note(fmt::format("{} × {}, such as {}", report.outcomes.at(outcome), outcome, example));
  if (report.sweeps_unavailable > 0 && report.sweeps_unavailable == report.sweeps)
    throw InputError("none of the problems could be measured");
  if (report.pairs > 0 && report.sweeps_found_complete == 0 && !report.outcomes.contains("ok") && report.best.empty())
    throw InputError(fmt::format("no configuration of {} ran correctly", spec_.name));
}

}  // namespace foretune
