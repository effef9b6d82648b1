// Sweeps problems exhaustively into a store. Every result is committed as it comes, so a sweep can be stopped at any
// moment, and started again with no gap or repeat.
#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <map>
#include <optional>

#include "collector/ledger.hpp"
#include "collector/station.hpp"

namespace foretune {

struct CollectTask {
  ListedProblem problem;
  /// Never trained on, and swept twice.
  bool is_test = false;
  /// A model's contenders, its choice first. Unless the sweep is to be complete, nothing else is measured.
  std::vector<Configuration> only = {};
  bool is_complete = true;
};

struct CollectReport {
  Device device;
  /// A test problem counts as two sweeps.
  std::size_t sweeps = 0;
  std::size_t sweeps_done = 0;
  std::size_t sweeps_found_complete = 0;
  std::size_t sweeps_unavailable = 0;
  /// Of this run's (problem, configuration) pairs. Each failure comes with one example.
  std::map<Outcome, std::size_t> outcomes;
  std::map<Outcome, std::string> examples;
  std::size_t pairs = 0;
  double seconds = 0;
  double compile_seconds = 0;
  /// The same, compilation aside, for problems whose best time is under `short_problem_us`.
  std::size_t short_pairs = 0;
  double short_seconds = 0;
  /// Summed over the tasks that have contenders: the logarithm of the first one's share of the best that was measured.
  double first_log_shares = 0;
};

inline constexpr double short_problem_us = 50;

/// No sweep starts after either is reached.
struct CollectLimits {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::size_t pairs = std::numeric_limits<std::size_t>::max();
};

struct CollectSettings {
  CollectLimits limits;
  BuildSettings builds;
  std::function<void(const CollectReport&)> progress = [](const CollectReport&) {};
  Warn warn = [](const std::string&) {};
};

class Collector {
 public:
  /// Makes the kernel's present revision the current one, and carries over what earlier ones measured.
  /// The station and the store must outlive the collector.
  Collector(Station& station, Store& store, CollectSettings settings);

  CollectReport run(const std::vector<CollectTask>& tasks);

 private:
  struct Work {
    const CollectTask* task;
    StoredSweep sweep;
  };

  std::vector<Work> plan(const std::vector<CollectTask>& tasks, CollectReport& report);
  /// Returns the best time.
  double sweep(const Work& work, CollectReport& report);
  std::vector<Measurement> measure(const Work& work, std::span<const Configuration> candidates,
                                   std::span<const BuiltCandidate> built);

  Station& station_;
  Store& store_;
  const Kernel& kernel_;
  CollectSettings settings_;
  bool is_replay_;
  Evaluator evaluator_;
  Builds builds_;
  std::optional<Ledger> ledger_;
  Id toolchain_id_ = 0;
  /// How often each configuration has taken a worker down.
  std::map<Configuration, int> faults_;
};

/// Throws InputError, naming its place, for the first problem that breaks a rule whatever the configuration.
void check_problems(const Spec& spec, const Device& device, std::span<const ListedProblem> problems);

}  // namespace foretune
