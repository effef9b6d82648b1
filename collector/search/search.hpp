// Guided search. In each round a model of what has been measured names contenders, the problems vote on the binaries
// that those need, and the collector compiles and measures them.
#pragma once

#include "collector/search/pace.hpp"

namespace foretune {

class Search {
 public:
  /// It goes on from what the store has. The collector, the tasks and `earlier`, which may be null, must outlive it.
  /// If `limits` has none, the search sets itself a number of measurements.
  Search(Collector& collector, const std::vector<CollectTask>& tasks, const CollectLimits& limits, const Model* earlier,
         std::uint64_t seed);

  /// Until these limits are reached, which lie within the search's own, or nothing is left to try.
  void run(const CollectLimits& limits, CollectReport& report);
  /// One round. Returns whether another could find more.
  bool advance(const CollectLimits& wanted, CollectReport& report);
  /// Whether complete sweeps of these would fit, at the rates of the rounds so far.
  bool could_sweep(std::span<const CollectTask> tasks, const CollectLimits& limits, const CollectReport& report) const;
  /// Adds the best configurations to the report.
  void summarise(CollectReport& report) const;

 private:
  std::vector<Visit> next_visits(const RoundSize& size, CollectReport& report);
  std::shared_ptr<Choices> choices_of(const Subject& subject, std::optional<RecordedSweep> recorded) const;
  void compile(std::vector<Visit>& visits, const CollectLimits& limits, CollectReport& report);
  void measure(Visit& visit, const CollectLimits& limits, CollectReport& report);
  void leave_out(Subject& subject, const Error& error, CollectReport& report) const;
  void report_progress(const CollectReport& report) const;

  Collector& collector_;
  Backend& backend_;
  Findings findings_;
  CollectLimits limits_;
  Deadline start_ = std::chrono::steady_clock::now();
  Pace pace_;
  std::unique_ptr<SearchPlanner> planner_;
  /// Those of the last round, which a search of a few problems needs again.
  std::map<const Subject*, std::shared_ptr<Choices>> choices_;
  int idle_rounds_ = 0;
};

}  // namespace foretune
