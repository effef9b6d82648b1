#pragma once

#include <algorithm>
#include <vector>

#include "predictor/base/random.hpp"
#include "predictor/spec/problem.hpp"

namespace foretune {

/// What is known of one training problem.
struct Example {
  struct Result {
    /// A position in `TrainingSet::configurations`.
    std::uint32_t configuration;
    /// Against the best result, so never above 0.
    float log_share;
    /// For a result that scorers predicted: their disagreement and their own expected errors together. Else 0.
    float uncertainty = 0;
    /// Less than 1 for what an earlier model only guesses.
    float weight = 1;
  };

  Problem problem;
  /// A position among the model's devices.
  std::size_t device = 0;
  /// Best first. Only the winner, for a table with no times.
  std::vector<Result> results;
  /// If not, the best of `results` may be far from the optimum.
  bool is_complete = true;
};

struct TrainingSet {
  /// Where there are timings, these are the model's configurations.
  std::vector<Configuration> configurations;
  std::vector<Example> examples;

  /// Makes the results number these configurations instead, which are sorted and include every one that has a result.
  void renumber(const std::vector<Configuration>& sorted) {
    std::vector<std::uint32_t> positions;
    positions.reserve(configurations.size());
    for (const Configuration& each : configurations)
      positions.push_back(static_cast<std::uint32_t>(std::ranges::lower_bound(sorted, each) - sorted.begin()));
    for (Example& example : examples) {
      for (Example::Result& result : example.results) result.configuration = positions[result.configuration];
    }
    configurations = sorted;
  }
};

template <typename Item>
std::vector<const Item*> pointers_to(const std::vector<Item>& items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const Item& item : items) pointers.push_back(&item);
  return pointers;
}

/// Where a problem falls in [0, 1), together with those that differ only in batch size. That decides which teacher is
/// validated on it.
inline double fold_of(const Spec& spec, const Problem& problem) {
  return Random(group_hash(spec, problem, "") + 1).uniform();
}

/// Whether a fold is among those that a teacher does not see, which are at most a tenth.
inline bool is_held_out(double fold, std::size_t teacher, std::size_t teachers) {
  return static_cast<std::size_t>(fold * static_cast<double>(teachers > 10 ? teachers : 10)) == teacher;
}

}  // namespace foretune
