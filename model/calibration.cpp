#include "model/calibration.hpp"

#include <algorithm>
#include <cmath>

namespace foretune {
namespace {

constexpr std::size_t max_problems = 2000;

// Best first. A place is a position among the example's candidates.
std::vector<Ranked> ranked_by(const Weights& scorer, const ScorerExample& example) {
  thread_local NativeNetwork network;
  network.use(scorer);
  std::vector<Network::Opinion> opinions(example.inputs.count);
  network.score(example.inputs, opinions);
  std::vector<Ranked> ranked;
  ranked.reserve(opinions.size());
  for (const Network::Opinion& opinion : opinions)
    ranked.push_back({nullptr, 0, opinion.score, opinion.log_uncertainty});
  sort_best_first(ranked);
  return ranked;
}

using Rankings = std::vector<std::vector<Ranked>>;

Rankings rankings_of(const Weights& scorer, const ScorerExamples& examples, std::size_t length) {
  Rankings rankings;
  for (std::size_t i = 0; i < examples.size(); i += examples.size() / max_problems + 1) {
    std::vector<Ranked>& ranked = rankings.emplace_back(ranked_by(scorer, *examples[i]));
    ranked.resize(std::min(ranked.size(), length));
  }
  return rankings;
}

double expected_loss(const Rankings& rankings, float uncertainty_scale) {
  double total = 0;
  for (const std::vector<Ranked>& ranked : rankings) total += 1 - expected_share(ranked, 0, uncertainty_scale);
  return total / static_cast<double>(rankings.size());
}

}  // namespace

std::vector<double> choice_losses(const Weights& scorer, const ScorerExamples& examples) {
  std::vector<double> losses;
  losses.reserve(examples.size());
  for (const ScorerExample* example : examples)
    losses.push_back(1 - std::exp(example->targets[ranked_by(scorer, *example).front().place].log_share));
  return losses;
}

double expected_loss(const Weights& scorer, const ScorerExamples& examples, std::size_t candidates,
                     float uncertainty_scale) {
  return expected_loss(rankings_of(scorer, examples, candidates), uncertainty_scale);
}

float uncertainty_scale_for(const Weights& scorer, const ScorerExamples& examples, std::size_t candidates,
                            double loss) {
  const Rankings rankings = rankings_of(scorer, examples, candidates);
  float low = 0.05F;
  float high = 100;
  while (high > 1.001F * low) {
    const float middle = std::sqrt(low * high);
    (expected_loss(rankings, middle) < loss ? low : high) = middle;
  }
  return low;
}

}  // namespace foretune
