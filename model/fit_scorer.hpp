#pragma once

#include "model/progress.hpp"
#include "model/scorer_loss.hpp"
#include "model/settings.hpp"

namespace foretune {

using ScorerExamples = std::vector<const ScorerExample*>;

/// Trains the scorer in `weights` on `examples`, of which there is at least one. It stops early if there are enough
/// `validation` examples to tell that it has stopped improving. Returns the steps that it took.
std::size_t fit_scorer(Weights& weights, const ScorerExamples& examples, const ScorerExamples& validation,
                       const TrainSettings& settings, const FitProgress& progress);

}  // namespace foretune
