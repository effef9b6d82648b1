// Sweeps problems exhaustively into a store. Every result is committed as it comes, so a sweep can be stopped at any
// moment, and started again with no gap or repeat.
#pragma once

#include <chrono>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collector/backend.hpp"
#include "collector/ledger.hpp"
#include "foretune/collect_result.hpp"

namespace foretune {

struct CollectReport : CollectResult {
  /// One for each kind of failure.
  std::map<std::string, std::string> examples = {};
  /// Summed over the tasks that have contenders: the logarithm of the first one's share of the best that was measured.
  double first_log_shares = 0;
  /// For each problem on which the vendor's library failed, why.
  std::vector<std::string> vendor_failures = {};
  /// What that library may still take of the budget.
  double vendor_seconds_left = std::numeric_limits<double>::infinity();
};

/// No sweep starts after either is reached.
struct CollectLimits {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::size_t pairs = std::numeric_limits<std::size_t>::max();
};

class Collector {
 public:
  /// Makes the kernel's present revision the current one, and carries over what earlier ones measured.
  /// The back end and the store must outlive the collector.
  Collector(Backend& backend, Store& store, Monitor monitor);

  /// Throws InputError if nothing can be measured or verified.
  CollectReport run(const std::vector<CollectTask>& tasks, const CollectLimits& limits);

 private:
  struct Work {
    const CollectTask* task;
    StoredSweep sweep;
  };

  /// Those that are complete but have no time of the vendor's library go to `without_vendor`.
  std::vector<Work> plan(const std::vector<CollectTask>& tasks, CollectReport& report,
                         std::vector<Work>& without_vendor);
  void measure_vendor(const Work& work, CollectReport& report);
  void require_verifiable(const ListedProblem& problem, const CollectReport& report);
  /// Returns the best time.
  double sweep(const Work& work, CollectReport& report);
  std::vector<Measurement> measure(const Work& work, std::span<const Configuration> candidates,
                                   std::span<const BuiltCandidate> built);

  Backend& backend_;
  Store& store_;
  const Spec& spec_;
  Monitor monitor_;
  Evaluator evaluator_;
  std::optional<Ledger> ledger_;
  Id toolchain_id_ = 0;
  /// How often each configuration has taken a worker down.
  std::map<Configuration, int> faults_;
  /// By problem.
  std::map<Id, VendorTime> vendor_times_;
  bool vendor_is_missing_ = false;
};

/// Throws InputError, naming its place, for the first problem that breaks a rule whatever the configuration.
void check_problems(const Spec& spec, const Device& device, std::span<const ListedProblem> problems);

}  // namespace foretune
