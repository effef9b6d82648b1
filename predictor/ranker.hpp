// Scorers with no spec. The caller lists the candidates and computes their features, as it must for a Triton kernel,
// whose space is whatever its Python code offers at each call.
#pragma once

#include <filesystem>

#include "predictor/base/document.hpp"
#include "predictor/network/network.hpp"

namespace foretune {

struct Ranker {
  struct Feature {
    std::string name;
    /// The range seen in training. Beyond it a network's answer is noise, so inputs stop here.
    float min = 0;
    float max = 0;
    float mean = 0;
    float inverse_deviation = 1;
  };

  std::vector<Feature> features;
  std::vector<Weights> scorers;
  /// The caller's own, kept with the weights.
  Document notes;

  /// `rows` holds a row of features for each candidate. Throws InputError unless it is at least one whole row.
  ScorerInputs inputs_for(std::span<const float> rows) const;
  /// For each candidate, the scorers' mean logarithm of its share of optimum, up to a constant.
  std::vector<float> score(std::span<const float> rows) const;
};

std::string encode_ranker(const Ranker& ranker);
/// Throws InputError, naming the file, if it is damaged.
Ranker read_ranker(const std::filesystem::path& path);

}  // namespace foretune
