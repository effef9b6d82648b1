// Caps the number of binaries that a model can ask for, so that a program can build all of them ahead.
#pragma once

#include "datasets/table.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// Here a binary is one choice of the parameters that reach the compiler. A spec whose macros also follow the problem,
/// by its type for example, compiles it once for each such kind of problem.
struct Covering {
  /// For each of the table's configurations.
  std::vector<bool> allowed;
  std::size_t binaries = 0;
  std::size_t all_binaries = 0;
  /// Of the optimum, on the demand that it was chosen for.
  double share = 1;
};

/// For each problem to be covered, what its configurations take.
using Demand = std::vector<std::vector<Timing>>;

Demand measured_demand(const Table& table, const std::vector<std::size_t>& sweeps);
/// For problems that need not have been measured: by the model's opinion, in units of each problem's best.
Demand expected_demand(const Table& table, const Model& model, const std::vector<Record>& problems);

/// The `count` binaries whose best configurations meet the demand best, leaving as few problems as possible with none.
Covering cover(const Table& table, const Demand& demand, std::size_t count);

struct CoveringCost {
  /// The geometric mean, over the problems that have an allowed configuration, of the best time over the best allowed.
  double share = 1;
  std::size_t covered = 0;
  std::size_t uncovered = 0;
};
CoveringCost cost_of(const Covering& covering, const Demand& demand);

}  // namespace foretune
