#include "collector/search/search.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/training_set.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/base/text.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

// Up to this many problems are each searched for their own optimum. More give a scorer enough to learn from.
constexpr std::size_t max_deep_problems = 8;
// With no limit: for each of a few problems, and for each of many.
constexpr std::size_t default_deep_pairs = 400;
constexpr std::size_t default_broad_pairs = 48;
constexpr int max_idle_rounds = 3;
// Of a round's time.
constexpr double part_of_round_for_vendor = 0.1;
// If this many fail and none runs, the kernel or its spec is at fault.
constexpr std::size_t hopeless_failures = 200;

Findings findings_of(const Collector& collector, const std::vector<CollectTask>& tasks, std::uint64_t seed) {
  Findings findings;
  std::vector<Measured> measured = collector.measured(tasks);
  std::set<Problem> seen;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    for (const auto& [configuration, measurement] : measured[i]) {
      if (condemns(measurement.outcome)) findings.condemned.insert(configuration);
    }
    const std::size_t visits = measured[i].empty() ? 0 : 1;
    if (seen.insert(tasks[i].problem.problem).second)
      findings.subjects.push_back({&tasks[i].problem, std::move(measured[i]), visits});
  }
  Random(seed).shuffle(findings.subjects);
  return findings;
}

CollectLimits with_default(CollectLimits limits, std::size_t problems) {
  if (limits.deadline == never && limits.pairs == CollectLimits().pairs)
    limits.pairs = std::max(default_broad_pairs * problems, default_deep_pairs * std::min(problems, max_deep_problems));
  return limits;
}

}  // namespace

double Findings::time_of(const Measurement& measurement) {
  return measurement.outcome == Outcome::ok ? measurement.time_us : INFINITY;
}

std::vector<Configuration> Findings::fastest(const Subject& subject, std::size_t count) const {
  std::vector<const Measured::value_type*> ran;
  for (const auto& entry : subject.measured) {
    if (entry.second.outcome == Outcome::ok && !condemned.contains(entry.first)) ran.push_back(&entry);
  }
  std::ranges::stable_sort(ran, {}, [](const auto* entry) { return entry->second.time_us; });
  std::vector<Configuration> configurations;
  for (std::size_t i = 0; i < std::min(count, ran.size()); ++i) configurations.push_back(ran[i]->first);
  return configurations;
}

Search::Search(Collector& collector, const std::vector<CollectTask>& tasks, const CollectLimits& limits,
               const Model* earlier, std::uint64_t seed)
    : collector_(collector),
      backend_(collector.backend()),
      findings_(findings_of(collector, tasks, seed)),
      limits_(with_default(limits, findings_.subjects.size())),
      pace_(backend_.compile_width(), limits_) {
  if (earlier != nullptr && !earlier->weights.has_scorer()) earlier = nullptr;
  planner_ = earlier == nullptr && findings_.subjects.size() <= max_deep_problems
                 ? depth_planner(backend_, findings_, seed)
                 : breadth_planner(backend_, findings_, earlier, seed);
}

void Search::leave_out(Subject& subject, const Error& error, CollectReport& report) const {
  subject.is_closed = true;
  ++report.sweeps_unavailable;
  collector_.monitor().note(
      fmt::format("left out {}: {}", describe(*backend_.kernel().spec, subject.problem->problem), error.what()));
}

std::shared_ptr<Choices> Search::choices_of(const Subject& subject, std::optional<RecordedSweep> recorded) const {
  if (const auto known = choices_.find(&subject); known != choices_.end()) return known->second;
  return std::make_shared<Choices>(*backend_.kernel().spec, backend_.identity().device, subject.problem->problem,
                                   std::move(recorded));
}

// Those that have been visited least.
std::vector<Visit> Search::next_visits(const RoundSize& size, CollectReport& report) {
  std::vector<Subject*> queue;
  for (Subject& subject : findings_.subjects) {
    if (!subject.is_closed) queue.push_back(&subject);
  }
  std::ranges::stable_sort(queue, {}, &Subject::visits);
  std::vector<Visit> visits;
  std::vector<std::optional<RecordedSweep>> recorded;
  for (std::size_t i = 0, wanted = 1; i < queue.size() && visits.size() < wanted; ++i) {
    try {
      recorded.push_back(choices_.contains(queue[i]) ? std::nullopt : backend_.recorded(queue[i]->problem->problem, 0));
    } catch (const ProblemUnavailable& error) {
      leave_out(*queue[i], error, report);
      continue;
    }
    visits.push_back({queue[i], visits.empty() ? choices_of(*queue[i], std::move(recorded.back())) : nullptr});
    if (visits.size() == 1) wanted = planner_->subjects_for(size, *visits.front().choices);
  }
  in_parallel(visits.size(), [&](std::size_t i) {
    if (i > 0) visits[i].choices = choices_of(*visits[i].subject, std::move(recorded[i]));
  });
  choices_.clear();
  for (const Visit& visit : visits) choices_[visit.subject] = visit.choices;
  return visits;
}

void Search::compile(std::vector<Visit>& visits, const CollectLimits& limits, CollectReport& report) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<ProblemAndConfiguration> pairs;
  std::set<BinaryKey> binaries;
  for (const Visit& visit : visits) {
    for (const Visit::Wish& wish : visit.wishes) {
      pairs.emplace_back(visit.subject->problem->problem, wish.configuration);
      binaries.insert(wish.missing.begin(), wish.missing.end());
    }
  }
  // What has been compiled must still be measured.
  if (limits.deadline != never) backend_.set_deadline(limits.deadline - (limits.deadline - start) / 10);
  backend_.set_compile_patience(pace_.compile_patience_seconds());
  backend_.build_ahead(pairs);
  backend_.set_compile_patience(INFINITY);
  backend_.set_deadline(limits.cutoff);
  for (Visit& visit : visits) {
    std::erase_if(visit.wishes, [&](const Visit::Wish& wish) {
      if (wish.missing.empty() || visit.choices->missing_binaries(wish.configuration, backend_).empty()) return false;
      findings_.dropped.insert(wish.configuration);
      return true;
    });
  }
  report.compile_seconds += seconds_since(start);
  pace_.compiled(binaries.size(), seconds_since(start));
}

void Search::measure(Visit& visit, const CollectLimits& limits, CollectReport& report) {
  Subject& subject = *visit.subject;
  ++subject.visits;
  std::vector<Configuration> candidates;
  for (Visit::Wish& wish : visit.wishes) {
    if (candidates.size() < limits.pairs - report.pairs && findings_.is_untried(subject, wish.configuration))
      candidates.push_back(std::move(wish.configuration));
  }
  if (candidates.empty()) return;
  const auto& listed = visit.choices->listed();
  const auto is_covered = [&](const Configuration& configuration) {
    return subject.measured.contains(configuration) || std::ranges::count(candidates, configuration) > 0;
  };
  const bool completes = visit.choices->complete_size() && std::ranges::all_of(*listed, is_covered);
  try {
    std::vector<Measurement> results = collector_.visit(*subject.problem, candidates, completes, report);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (condemns(results[i].outcome)) findings_.condemned.insert(candidates[i]);
      subject.measured[candidates[i]] = {results[i].outcome, results[i].time_us};
    }
    subject.is_closed = subject.is_complete = completes;
  } catch (const ProblemUnavailable& error) {
    leave_out(subject, error, report);
  }
}

void Search::report_progress(const CollectReport& report) const {
  const double of_time =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_) / (limits_.deadline - start_);
  const double of_pairs = static_cast<double>(report.pairs) / static_cast<double>(limits_.pairs);
  collector_.monitor().report({"collecting", std::clamp(of_time, std::min(of_pairs, 1.0), 1.0),
                               fmt::format("{} pairs", with_commas(static_cast<std::int64_t>(report.pairs)))});
}

bool Search::advance(const CollectLimits& wanted, CollectReport& report) {
  CollectLimits limits = wanted;
  limits.pairs = std::min(limits.pairs, limits_.pairs);
  if (limits.are_reached(report)) return false;
  const auto start = std::chrono::steady_clock::now();
  const ScopedDeadline deadline(backend_, limits.cutoff);
  report.sweeps = findings_.subjects.size();
  const RoundSize size = pace_.next(limits, report.pairs);
  std::vector<Visit> visits = next_visits(size, report);
  if (visits.empty()) return false;
  planner_->plan(visits, size);
  for (const Visit& visit : visits) {
    if (!visit.wishes.empty()) continue;
    Subject& subject = *visit.subject;
    const auto is_measured = [&](const Configuration& each) { return subject.measured.contains(each); };
    subject.is_closed = true;
    subject.is_complete = visit.choices->complete_size() && std::ranges::all_of(*visit.choices->listed(), is_measured);
    idle_rounds_ = 0;
    if (subject.measured.empty()) {
      leave_out(subject, Error("it has no valid configuration that has not failed elsewhere"), report);
    } else {
      report.sweeps_found_complete += subject.is_complete ? 1 : 0;
    }
  }
  elect_binaries(visits, size.binaries);
  pace_.planned(seconds_since(start), size.may_learn);

  const std::size_t pairs_before = report.pairs;
  // The first round sets the pace, which opening the vendor's library would spoil.
  if (limits.deadline != never)
    report.vendor_seconds_left = pairs_before == 0 ? 0 : part_of_round_for_vendor * pace_.patience_seconds();
  try {
    compile(visits, limits, report);
    const auto compiled = std::chrono::steady_clock::now();
    for (Visit& visit : visits) {
      // What was compiled up to the deadline is still worth a few measurements.
      const bool is_late = has_passed(limits.deadline) || seconds_since(compiled) > pace_.patience_seconds();
      if (is_late && report.pairs > pairs_before) break;
      measure(visit, limits, report);
      report_progress(report);
    }
    pace_.measured(report.pairs - pairs_before, seconds_since(compiled));
  } catch (const OutOfTime&) {
    idle_rounds_ = max_idle_rounds;
  }
  report.seconds += seconds_since(start);
  if (idle_rounds_ < max_idle_rounds) idle_rounds_ = report.pairs > pairs_before ? 0 : idle_rounds_ + 1;
  const bool is_hopeless =
      backend_.recording() == nullptr && report.pairs >= hopeless_failures && !report.outcomes.contains("ok");
  return idle_rounds_ < max_idle_rounds && !is_hopeless;
}

void Search::run(const CollectLimits& limits, CollectReport& report) {
  for (idle_rounds_ = 0; advance(limits, report);) {
  }
}

bool Search::could_sweep(std::span<const CollectTask> tasks, const CollectLimits& limits,
                         const CollectReport& report) const {
  const auto start = std::chrono::steady_clock::now();
  const double seconds = seconds_until(limits.deadline);
  Evaluator evaluator(*backend_.kernel().spec, backend_.identity().device);
  std::set<BinaryKey> binaries;
  // A sample of the problems stands for all, though not for their binaries.
  const std::size_t stride = tasks.size() / (2 * max_deep_problems) + 1;
  const std::size_t sampled = (tasks.size() + stride - 1) / stride;
  std::size_t pairs = 0;
  const auto fits = [&] {
    const std::size_t all = pairs * tasks.size() / sampled;
    return all <= limits.pairs - report.pairs && pace_.seconds_for(binaries.size(), all) <= seconds &&
           seconds_since(start) < seconds / 20;
  };
  for (std::size_t i = 0; i < tasks.size(); i += stride) {
    const Problem& problem = tasks[i].problem.problem;
    evaluator.set_problem(problem);
    const double affordable = std::min(seconds / pace_.seconds_for(0, tasks.size()), static_cast<double>(limits.pairs));
    std::optional<std::vector<Configuration>> all;
    try {
      std::optional<RecordedSweep> recorded = backend_.recorded(problem, 0);
      const double limit =
          std::min(affordable * static_cast<double>(sampled), static_cast<double>(max_valid_configurations));
      all = recorded ? std::move(recorded->configurations)
                     : few_valid_configurations(evaluator, static_cast<std::size_t>(std::max(limit, 0.0)));
    } catch (const ProblemUnavailable&) {
      continue;
    }
    if (!all) return false;
    pairs += all->size() * (tasks[i].is_test ? 2 : 1);
    for (std::size_t j = 0; j < all->size() && backend_.compile_width() > 0 && fits(); ++j) {
      evaluator.set_configuration((*all)[j]);
      for (const BinaryKey key : backend_.missing_binaries(evaluator)) binaries.insert(key);
    }
    if (!fits()) return false;
  }
  return true;
}

void Search::summarise(CollectReport& report) const {
  const Spec& spec = *backend_.kernel().spec;
  if (!findings_.dropped.empty()) {
    collector_.monitor().note(
        fmt::format("{} configurations were not measured, since they compile too slowly for this budget",
                    findings_.dropped.size()));
  }
  report.guided = true;
  report.sweeps = findings_.subjects.size();
  std::vector<const Subject*> subjects = pointers_to(findings_.subjects);
  std::ranges::sort(subjects, {}, &Subject::problem);  // as the tasks were given
  for (const Subject* subject : subjects) {
    for (const Configuration& best : findings_.fastest(*subject, 1)) {
      report.best.push_back({to_record(spec, subject->problem->problem), to_record(spec, best),
                             subject->measured.at(best).time_us, subject->measured.size(), subject->is_complete});
    }
  }
}

}  // namespace foretune
