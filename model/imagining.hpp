// Measured problems are too few for the decoder, which would learn them by heart, and one scorer errs where several
// together do not. So several scorers, the teachers, rank the configurations of many problems like the measured ones,
// and the model learns from those.
#pragma once

#include <functional>

#include "model/lesson.hpp"
#include "model/settings.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// Calls `learn` with up to `count` lessons, and the configurations that their results number. Of `measured`, only the
/// problems are used, and they are among those ranked.
void imagine_lessons(const Model& model, const std::vector<Weights>& teachers, const std::vector<Lesson>& measured,
                     std::size_t count, const TrainSettings& settings,
                     const std::function<void(const Lesson&, const std::vector<Configuration>&)>& learn);

}  // namespace foretune
