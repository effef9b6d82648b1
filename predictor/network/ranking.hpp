// Puts proposed configurations in order, and says what to expect of each.
#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "predictor/network/features.hpp"

namespace foretune {

struct SearchSettings {
  std::size_t beam = 8;
  /// A prefix this far below the best one in log-probability is dropped even if the beam has room.
  float margin = 8;
  /// A candidate's rank is its score plus this much of its log-probability. Without a scorer, the latter alone.
  float decoder_weight = 0;
  bool use_scorer = true;
  /// What turns the scorer's uncertainty into the size of its errors on problems that it has not seen.
  float uncertainty_scale = 2;
  /// The share of optimum that a cap on binaries leaves within reach, on average.
  float reachable_share = 1;
};

struct Ranked {
  const ListedConfiguration* candidate;
  /// The decoder's. It is 0 for a candidate from a shortlist.
  float log_probability = 0;
  float score = log_probability;
  float log_uncertainty = 0;
  /// Its place among the proposals, which breaks ties.
  std::uint32_t place = 0;
};

/// Damaged weights must not break the ordering that sorting relies on.
inline float ordered(float x) { return std::isnan(x) ? -std::numeric_limits<float>::infinity() : x; }

void sort_best_first(std::vector<Ranked>& ranked);

/// The share of optimum to expect of `ranked[chosen]`: the closer its rivals and the greater the uncertainty, the
/// likelier that one of them is faster.
float expected_share(std::span<const Ranked> ranked, std::size_t chosen, float uncertainty_scale);

/// Asks the scorer about one problem's candidates. Keeps its buffers from one problem to the next.
class Ranking {
 public:
  /// Both arguments must outlive the calls of `score` for this problem, at which the evaluator is.
  void set_problem(const Featurizer& featurizer, const Evaluator& evaluator);
  std::span<const float> problem_features() const { return inputs_.shared; }

  /// With `sifts`, first removes the candidates that break a rule, as far as a `LaneProgram` can tell.
  void score(std::vector<Ranked>& candidates, bool sifts, Network& network, float decoder_weight);

 private:
  const Featurizer* featurizer_ = nullptr;
  const Evaluator* evaluator_ = nullptr;
  std::vector<const ListedConfiguration*> configurations_;
  std::vector<std::uint32_t> kept_;
  ScorerInputs inputs_;
  std::vector<Network::Opinion> opinions_;
};

}  // namespace foretune
