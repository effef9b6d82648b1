#pragma once

#include <functional>

#include "model/batches.hpp"

namespace foretune {

/// Called now and then with the fraction done and the recent loss.
using FitProgress = std::function<void(double, double)>;

/// Improves `weights` with AdamW for `settings.steps` steps. On the CPU, the same inputs give the same result.
void fit(Weights& weights, Batches& batches, const TrainSettings& settings, const FitProgress& progress);

}  // namespace foretune
