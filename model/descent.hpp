// The training loop of both networks: the schedule of the learning rate, and stopping early.
#pragma once

#include "model/progress.hpp"
#include "model/settings.hpp"
#include "predictor/network/weights.hpp"

namespace foretune {

struct Objective {
  Part part;
  /// Adds the gradient of the next batch's loss to its second argument, and returns that loss.
  std::function<double(const Weights&, Weights&)> next_batch;
  /// The loss on examples that are in no batch. Without it, every step is taken.
  std::function<double(const Weights&)> validation_loss = {};
  /// See `Optimiser`.
  Matrix whitening = {};
};

/// Improves one part of `weights` for at most `settings.steps` steps, and returns how many it took. The same inputs
/// give the same result. Throws Error if the training diverges.
std::size_t descend(Weights& weights, const Objective& objective, const TrainSettings& settings,
                    const FitProgress& progress);

}  // namespace foretune
