#pragma once

#include <map>
#include <set>
#include <span>

#include "collector/builds.hpp"
#include "datasets/store/store.hpp"

namespace foretune {

/// Writes one series' problems, configurations and binaries to the store, each once.
/// If a transaction around its calls fails, the ledger must not be used again.
class Ledger {
 public:
  /// The store must outlive the ledger.
  Ledger(Store& store, Series series);

  const Series& series() const { return series_; }
  Id problem_id(const ListedProblem& problem, bool is_test);
  Id configuration_id(const Configuration& configuration);

  /// Records the candidates' code hashes, registers and static shared memory.
  void add_builds(std::int64_t architecture, std::span<const Configuration> candidates,
                  std::span<const BuiltCandidate> built);

 private:
  Store& store_;
  Series series_;
  std::map<Problem, StoredProblem> problems_;
  std::map<Configuration, Id> configurations_;
  std::set<const Build*> recorded_builds_;
  std::set<std::pair<Id, const Build*>> recorded_resources_;
};

}  // namespace foretune
