#include "tuner/limited_tuning.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "collector/sampling.hpp"
#include "collector/search/search.hpp"
#include "datasets/split.hpp"

namespace foretune::tuner {
namespace {

constexpr double part_for_examination = 0.15;
constexpr double searched_holdout = 0.2;
// Fewer are problems that the user needs, and too few to score a model on.
constexpr std::size_t min_problems_for_holdout = 50;

struct Division {
  std::vector<CollectTask> searched, kept_out;
  double holdout = 0;
};

// Training divides them in the same way.
Division divide(const std::vector<CollectTask>& tasks, const Backend& backend, std::optional<double> holdout) {
  const auto group_of = [&](const CollectTask& task) {
    return group_hash(*backend.kernel().spec, task.problem.problem, backend.identity().device.name);
  };
  std::set<std::uint64_t> tests;
  for (const CollectTask& task : tasks) {
    if (task.is_test) tests.insert(group_of(task));
  }
  Division division;
  division.holdout = holdout.value_or(tests.empty() && tasks.size() >= min_problems_for_holdout ? searched_holdout : 0);
  for (const CollectTask& task : tasks) {
    if (tests.contains(group_of(task))) continue;
    (split_position(group_of(task)) < division.holdout ? division.kept_out : division.searched).push_back(task);
  }
  if (division.searched.empty()) throw InputError("every problem is a test problem or is held out; give --holdout 0");
  return division;
}

CollectLimits first_part(CollectLimits limits, double part) {
  const auto now = std::chrono::steady_clock::now();
  if (limits.deadline != never)
    limits.deadline = now + std::chrono::duration_cast<Duration>((limits.deadline - now) * part);
  if (limits.pairs != CollectLimits().pairs)
    limits.pairs = static_cast<std::size_t>(std::ceil(static_cast<double>(limits.pairs) * part));
  return limits;
}

}  // namespace

CollectResult measure_within(const Target& target, const Collecting& collecting, const CollectOptions& options,
                             const CollectLimits& limits, LearnOptions& learn, bool examines) {
  Backend& backend = *collecting.backend;
  const auto earlier = learn.from.empty() ? nullptr : target.earlier_model(learn.from, backend.identity().device);
  const Division division = divide(collecting.tasks, backend, learn.holdout);
  Store store = Store::write(options.db);
  Collector collector(backend, store, target.monitor);
  Search search(collector, division.searched, limits, earlier.get(), options.seed);
  CollectReport report{{backend.identity().device}};

  if (options.search.empty()) {
    // The first round shows what compiling and measuring cost here.
    if (limits.deadline != never) search.advance(limits, report);
    const bool are_drawn = options.problems.empty() && !options.samples && backend.recording() == nullptr;
    const std::span needed =
        std::span(collecting.tasks)
            .first(are_drawn ? std::min(default_sample_count, collecting.tasks.size()) : collecting.tasks.size());
    if (search.could_sweep(needed, limits, report)) {
      report.sweeps = report.sweeps_unavailable = report.sweeps_found_complete = 0;
      // The sweeps count again those that the round has completed.
      const std::size_t completed = std::exchange(report.sweeps_done, 0);
      collector.sweep(collecting.tasks, limits, report);
      report.sweeps_done += completed;
      report.sweeps_found_complete -= completed;
      collector.conclude(report);
      return report;
    }
    target.monitor.note(
        "the budget is too small to measure every configuration, so the search is guided. What it finds is the best "
        "that it measured, which need not be the optimum");
  }

  learn.holdout = division.holdout;
  if (examines && backend.recording() == nullptr && !division.kept_out.empty()) {
    search.run(first_part(limits, 1 - part_for_examination), report);
    const bool is_limited = options.budget.count() > 0 || options.measurements;
    if (is_limited && search.could_sweep(std::span(division.kept_out).first(1), limits, report))
      collector.sweep(division.kept_out, limits, report);
  }
  search.run(limits, report);
  search.summarise(report);
  collector.conclude(report);
  return report;
}

}  // namespace foretune::tuner
