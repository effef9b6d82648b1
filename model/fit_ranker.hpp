#pragma once

#include "model/fit_scorer.hpp"
#include "predictor/ranker.hpp"

namespace foretune {

/// Sweeps whose candidates the caller has turned into features.
struct FeatureTable {
  std::vector<std::string> features;
  /// How many candidates each sweep has, and how many times it is learnt in one pass over all.
  std::vector<std::size_t> lengths;
  std::vector<std::size_t> repeats;
  /// For each candidate, sweep after sweep: its features, and then the logarithm of its share of optimum.
  std::vector<float> rows;
};

/// Trains `settings.teachers` scorers. Throws InputError if the table is inconsistent.
Ranker fit_ranker(const FeatureTable& table, TrainSettings settings, const FitProgress& progress,
                  const ScorerGradient& add_gradient = {});

}  // namespace foretune
