// Makes the expected share right on average, by what the teachers lost on problems that they had not seen.
#pragma once

#include "model/examples.hpp"

namespace foretune {

/// For each example, one minus the share of the scorer's choice.
std::vector<double> choice_losses(const Weights& scorer, const std::vector<const Example*>& examples);

/// The mean loss that the scorer expects of its own choices.
double expected_loss(const Weights& scorer, const SearchSettings& search, const std::vector<Example>& examples);

/// The scale at which the trained model expects, over the examples, this mean loss.
float doubt_scale_for(const Model& model, const std::vector<Example>& examples, double loss);

}  // namespace foretune
