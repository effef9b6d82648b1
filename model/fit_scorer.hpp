#pragma once

#include "model/progress.hpp"
#include "model/scorer_loss.hpp"
#include "model/settings.hpp"

namespace foretune {

using ScorerExamples = std::vector<const ScorerExample*>;
/// Adds the gradient of a batch's loss to its last argument, and returns the sum of the examples' `Parts::score`.
using ScorerGradient = std::function<double(const Weights&, std::span<const ScorerExample>, Weights&)>;

/// The loss that training lowers, on a sample of the examples that is the same for any weights.
double mean_loss(const Weights& weights, const ScorerExamples& examples, const TrainSettings& settings);

/// Trains the scorer in `weights` on `examples`, of which there is at least one. It stops early if there are enough
/// `validation` examples to tell that it has stopped improving. Returns the steps that it took.
/// The gradient is `ScorerLoss`'s unless another is given.
std::size_t fit_scorer(Weights& weights, const ScorerExamples& examples, const ScorerExamples& validation,
                       const TrainSettings& settings, const FitProgress& progress,
                       const ScorerGradient& add_gradient = {});

}  // namespace foretune
