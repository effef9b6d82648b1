// The order in which the networks are trained. docs/model.md gives the reasons.
#pragma once

#include "model/torch/fit.hpp"

namespace foretune {

/// Gives a model that is otherwise whole its weights and the scale of its doubt, starting from `earlier` if there is
/// one.
void teach(Model& model, const Model* earlier, const Curriculum& curriculum, const std::vector<Example>& measured,
           const TrainSettings& settings, const FitProgress& progress);

}  // namespace foretune
