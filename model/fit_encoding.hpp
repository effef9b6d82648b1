#pragma once

#include "model/settings.hpp"
#include "model/training_set.hpp"
#include "predictor/model.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// One for each of the model's devices.
std::vector<Evaluator> evaluators_of(const Model& model);

/// Learns the scales, knots and vocabularies of the inputs. The model has its spec, devices and configurations.
/// Inputs that `earlier` has keep their meaning, so that its weights still fit them.
Encoding fit_encoding(const Model& model, const TrainingSet& training, const TrainSettings& settings,
                      const Encoding* earlier);

}  // namespace foretune
