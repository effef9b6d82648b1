// The scorers that learn from the measurements themselves.
#pragma once

#include "model/fit_scorer.hpp"
#include "predictor/model.hpp"

namespace foretune {

struct Teachers {
  std::vector<Weights> weights;
  /// For the model that learns from them: their learning rate, and the steps that they took.
  double learning_rate = 0;
  std::vector<double> steps;
  /// Whether each chooses so well alone that pooling them gains nothing.
  bool one_is_enough = false;
  /// Of their choices on problems that they did not see: on all of those, and on those that were swept completely.
  std::vector<double> losses;
  std::vector<double> true_losses;
};

/// Fewer losses than this say too little about a scorer.
inline constexpr std::size_t min_losses = 10;

/// The model is whole but for its weights. The teachers start from `earlier` if there is one.
Teachers train_teachers(const Model& model, const Model* earlier, const ScorerExamples& measured,
                        const TrainSettings& settings, const FitProgress& progress);

double mean_of(const std::vector<double>& all);

}  // namespace foretune
