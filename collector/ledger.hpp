#pragma once

#include <map>
#include <set>
#include <span>

#include "collector/builds.hpp"
#include "datasets/store/store.hpp"

namespace foretune {

using Measured = std::map<Configuration, Measurement>;

/// Writes one series' problems, configurations and binaries to the store, each once.
/// If a transaction around its calls fails, the ledger must not be used again.
class Ledger {
 public:
  /// The store must outlive the ledger.
  Ledger(Store& store, Series series);
  Ledger(Ledger&&) = default;

  const Series& series() const { return series_; }
  Id problem_id(const ListedProblem& problem, bool is_test);
  Id configuration_id(const Configuration& configuration);

  /// If the store had the problem when the ledger was made.
  std::optional<Id> earlier_id(const Problem& problem) const;
  Measured measured(const StoredSweep& sweep) const;

  /// Records the candidates' code hashes, registers and static shared memory.
  void add_builds(std::int64_t architecture, std::span<const Configuration> candidates,
                  std::span<const BuiltCandidate> built);

 private:
  Store& store_;
  Series series_;
  std::map<Problem, std::pair<Id, Record>> problems_;
  std::map<Configuration, Id> configurations_;
  std::map<Id, const Configuration*> by_id_;
  std::set<const Build*> recorded_builds_;
  std::set<std::pair<Id, const Build*>> recorded_resources_;
};

}  // namespace foretune
