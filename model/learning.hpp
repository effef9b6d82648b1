// The order in which the parts of a model are trained. docs/model.md gives the reasons.
#pragma once

#include "model/progress.hpp"
#include "model/settings.hpp"
#include "model/training_set.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// Each completes a model that has its configurations and encoding, starting from `earlier` if there is one, and
/// returns how many of the examples it could learn from. If that is none, the model is left as it was.
std::size_t learn_with_scorer(Model& model, const Model* earlier, TrainingSet training, const TrainSettings& settings,
                              const FitProgress& progress);
std::size_t learn_without_scorer(Model& model, const Model* earlier, const TrainingSet& training,
                                 const TrainSettings& settings, const FitProgress& progress);

}  // namespace foretune
