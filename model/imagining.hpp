// Measured problems are too few for the decoder, which would learn them by heart, and one scorer errs where several
// together do not. So several scorers, the teachers, rank the configurations of many problems like the measured ones,
// and the model learns from those.
#pragma once

#include "model/examples.hpp"
#include "model/forest.hpp"

namespace foretune {

/// Examples of problems that only the teachers have ranked, with the forest if there is one. Of `measured`, only the
/// problems are used, and they are among those ranked.
std::vector<Example> imagined_examples(const Model& model, const std::vector<Weights>& teachers, const Forest* forest,
                                       const std::vector<Lesson>& measured, const TrainSettings& settings);

}  // namespace foretune
