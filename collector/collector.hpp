// Measures problems into a store. Every result is committed as it comes, so a sweep can be stopped at any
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
  /// For each problem on which the vendor's library failed, why.
  std::vector<std::string> vendor_failures = {};
  /// What that library may still take of the budget.
  double vendor_seconds_left = std::numeric_limits<double>::infinity();
};

struct CollectLimits {
  /// From now. A budget of 0 is no limit.
  static CollectLimits within(std::chrono::milliseconds budget, std::optional<std::size_t> measurements);
  bool are_reached(const CollectReport& report) const { return report.pairs >= pairs || has_passed(deadline); }

  /// Nothing starts after the first, and work in hand is dropped at the second.
  Deadline deadline = never, cutoff = never;
  /// In all, with those that a report has already.
  std::size_t pairs = std::numeric_limits<std::size_t>::max();
};

class Collector {
 public:
  /// Makes the kernel's present revision the current one, and carries over what earlier ones measured.
  /// The back end and the store must outlive the collector.
  Collector(Backend& backend, Store& store, Monitor monitor);

  Backend& backend() const { return backend_; }
  const Monitor& monitor() const { return monitor_; }

  /// `sweep`, and then `conclude`.
  CollectReport run(const std::vector<CollectTask>& tasks, const CollectLimits& limits);
  /// Sweeps the tasks exhaustively, in turn. Throws InputError if nothing can be verified.
  void sweep(const std::vector<CollectTask>& tasks, const CollectLimits& limits, CollectReport& report);
  /// Measures these candidates alone. `completes` if the problem has no others left. Throws ProblemUnavailable, and
  /// OutOfTime at the back end's deadline.
  std::vector<Measurement> visit(const ListedProblem& problem, std::span<const Configuration> candidates,
                                 bool completes, CollectReport& report);
  /// What the store has of those problems that it knew when the collector was made.
  std::vector<Measured> measured(const std::vector<CollectTask>& tasks) const;
  /// Says what failed. Throws InputError if everything did.
  void conclude(const CollectReport& report) const;

 private:
  struct Work {
    const ListedProblem* problem;
    StoredSweep sweep;
  };

  /// Those that are complete but have no time of the vendor's library go to `without_vendor`.
  std::vector<Work> plan(const std::vector<CollectTask>& tasks, CollectReport& report,
                         std::vector<Work>& without_vendor);
  void measure_vendor(const Work& work, CollectReport& report);
  void require_verifiable(const ListedProblem& problem, const CollectReport& report);
  /// Returns whether nothing is left to measure.
  bool sweep_one(const Work& work, const CollectLimits& limits, CollectReport& report);
  std::size_t next_commit(std::span<const Configuration> rest, const CollectLimits& limits);
  std::vector<Measurement> commit(const Work& work, std::span<const Configuration> candidates, bool completes,
                                  CollectReport& report);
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
  std::optional<Problem> last_verified_;
};

/// Gives a back end a deadline for as long as it lives.
class ScopedDeadline {
 public:
  ScopedDeadline(Backend& backend, Deadline deadline) : backend_(backend) { backend.set_deadline(deadline); }
  ScopedDeadline(const ScopedDeadline&) = delete;
  ScopedDeadline& operator=(const ScopedDeadline&) = delete;
  ~ScopedDeadline() { backend_.set_deadline(never); }

 private:
  Backend& backend_;
};

/// Throws InputError, naming its place, for the first problem that breaks a rule whatever the configuration.
void check_problems(const Spec& spec, const Device& device, std::span<const ListedProblem> problems);

}  // namespace foretune
