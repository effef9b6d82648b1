#pragma once

#include "model/settings.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// Random weights for a model that has its spec and encoding.
Weights initial_weights(const Model& model, const TrainSettings& settings);
/// Those of a scorer with no symbols and no decoder.
Weights initial_scorer(std::size_t inputs, const TrainSettings& settings);

/// The weights of `earlier`, rearranged for the inputs and symbols of `model`. Those are matched by name, in any
/// letter case. An input that is new starts with no effect, and a new value as the average of its parameter's.
Weights inherited_weights(const Model& model, const Model& earlier, const TrainSettings& settings);

}  // namespace foretune
