// The measuring of a `tune` that has a budget, or that was asked to search.
#pragma once

#include "tuner/collecting.hpp"

namespace foretune::tuner {

/// Sweeps the problems if the limits allow that, and else searches. It sets `learn.holdout` to what it kept out.
/// If it `examines`, the end of a search may go to complete sweeps of those problems, to score the model on.
CollectResult measure_within(const Target& target, const Collecting& collecting, const CollectOptions& options,
                             const CollectLimits& limits, LearnOptions& learn, bool examines);

}  // namespace foretune::tuner
