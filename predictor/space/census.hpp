// Counts a spec's combinations by what becomes of them, without listing those that a rule removes.
#pragma once

#include "predictor/base/random.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

struct Census {
  double combinations = 0;
  /// For each rule, how many it is the first to remove.
  std::vector<double> removed;
  double valid = 0;
};

/// For the evaluator's problem.
Census take_census(Evaluator& evaluator);
/// The same from a sample, for a space that is too large to walk.
Census estimate_census(Evaluator& evaluator, Random& random);

}  // namespace foretune
