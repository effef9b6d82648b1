#pragma once

#include <vector>

#include "tuner/comparison.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {

/// The model was trained on every problem that has a complete sweep.
class NothingToCompare : public InputError {
 public:
  using InputError::InputError;
};

/// The model and the measurements that the options name, compared. Throws InputError.
struct Scored {
  Scored(const Target& target, const CompareOptions& options);

  Table table;
  /// For each of the table's devices.
  std::vector<Predictor> predictors;
  /// For each of the result's cases, its position among the table's sweeps.
  std::vector<std::size_t> sweeps;
  CompareResult result;
};

}  // namespace foretune::tuner
