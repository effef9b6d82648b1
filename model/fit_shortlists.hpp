#pragma once

#include "model/training_set.hpp"
#include "predictor/network/shortlists.hpp"

namespace foretune {

struct RankedProblem {
  /// The scorer's features that depend on the problem alone.
  std::span<const float> features;
  /// Best first.
  std::span<const Example::Result> results;
};

/// Lists of at most `length` of the `configurations`, which are numbered from 0. There is at least one problem.
Shortlists fit_shortlists(const std::vector<RankedProblem>& problems, std::size_t configurations, std::size_t length);

}  // namespace foretune
