// Makes the expected share right on average, by what the teachers lost on problems that they had not seen.
#pragma once

#include "model/fit_scorer.hpp"
#include "predictor/network/ranking.hpp"

namespace foretune {

/// For each example, one minus the share of the scorer's choice.
std::vector<double> choice_losses(const Weights& scorer, const ScorerExamples& examples);

/// The mean loss that the scorer expects of its own choices, when it sees this many candidates of each problem.
double expected_loss(const Weights& scorer, const ScorerExamples& examples, std::size_t candidates,
                     float uncertainty_scale);

/// The scale at which `expected_loss` is `loss`.
float uncertainty_scale_for(const Weights& scorer, const ScorerExamples& examples, std::size_t candidates, double loss);

}  // namespace foretune
