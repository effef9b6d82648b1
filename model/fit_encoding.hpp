#pragma once

#include "model/lesson.hpp"
#include "model/settings.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// Learns the scales, knots and vocabularies of the inputs. The model has its spec, devices and configurations.
/// Inputs that `earlier` has keep their meaning, so that its weights still fit them.
Encoding fit_encoding(const Model& model, const Curriculum& curriculum, const TrainSettings& settings,
                      const Encoding* earlier);

}  // namespace foretune
