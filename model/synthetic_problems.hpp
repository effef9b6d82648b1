// Measured problems are too few for the decoder and the shortlists, which would learn them by heart, and one scorer
// errs where several together do not. So the teachers label many problems like the measured ones, and the model learns
// those.
#pragma once

#include "model/scoring.hpp"

namespace foretune {

struct SyntheticProblem {
  Problem problem;
  /// The measured example that it was made from, and whose device it has.
  const Example* origin;
};

/// Up to `count` distinct problems that obey the spec's rules. The measured ones come first.
std::vector<SyntheticProblem> synthetic_problems(const Scoring& scoring, const std::vector<Example>& measured,
                                                 std::size_t count, std::uint64_t seed);

/// The configurations of the first results, which are the best, and a draw of the rest that favours the better.
std::vector<std::uint32_t> thinned(const std::vector<Example::Result>& results, Random random);

}  // namespace foretune
