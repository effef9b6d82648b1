// Moves a model to a new GPU on a small budget, by measuring what it is least sure of.
#pragma once

#include <optional>

#include "tuner/collecting.hpp"

namespace foretune::tuner {

/// Spends the budget, and trains with `training` between rounds. Returns the comparison to make afterwards, if any.
/// If it `examines`, the end of a GPU's budget goes to complete sweeps for that comparison.
std::optional<CompareOptions> retune(const Target& target, const Collecting& collecting, const CollectOptions& options,
                                     TrainOptions training, bool examines);

}  // namespace foretune::tuner
