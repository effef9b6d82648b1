#pragma once

#include <vector>

#include "predictor/spec/problem.hpp"

namespace foretune {

/// What is known of one training problem.
struct Lesson {
  struct Result {
    /// A position in `Curriculum::configurations`.
    std::uint32_t configuration;
    /// Against the best that was measured, so never above 0.
    float log_share;
    /// For an imagined result: how far the teachers disagree, and doubt themselves. Else 0.
    float doubt = 0;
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

struct Curriculum {
  std::vector<Configuration> configurations;
  std::vector<Lesson> lessons;
};

}  // namespace foretune
