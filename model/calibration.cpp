#include "model/calibration.hpp"

#include <algorithm>
#include <cmath>

namespace foretune {
namespace {

// Best first. A leaf is a position among the example's candidates.
std::vector<Ranked> ranked_by(const Weights& scorer, const Example& example) {
  NativeNetwork network;
  network.use(scorer);
  std::vector<Network::Opinion> opinions(example.log_shares.size());
  network.score(example.features, example.symbols, opinions);
  std::vector<Ranked> ranked;
  for (std::uint32_t i = 0; i < opinions.size(); ++i)
    ranked.push_back({i, 0, opinions[i].score, opinions[i].log_doubt});
  std::ranges::stable_sort(ranked, std::greater<>(), &Ranked::score);
  return ranked;
}

using Beams = std::vector<std::vector<Ranked>>;

Beams beams_of(const Weights& scorer, const std::vector<Example>& examples, std::size_t width) {
  Beams beams;
  for (const Example& example : examples) {
    std::vector<Ranked>& beam = beams.emplace_back(ranked_by(scorer, example));
    beam.resize(std::min(beam.size(), width));
  }
  return beams;
}

double expected_loss(const Beams& beams, float doubt_scale) {
  double total = 0;
  for (const std::vector<Ranked>& beam : beams) total += 1 - expected_share(beam, 0, doubt_scale);
  return total / static_cast<double>(beams.size());
}

}  // namespace

std::vector<double> choice_losses(const Weights& scorer, const std::vector<const Example*>& examples) {
  std::vector<double> losses;
  losses.reserve(examples.size());
  for (const Example* example : examples)
    losses.push_back(1 - std::exp(example->log_shares[ranked_by(scorer, *example).front().leaf]));
  return losses;
}

double expected_loss(const Weights& scorer, const SearchSettings& search, const std::vector<Example>& examples) {
  return expected_loss(beams_of(scorer, examples, search.beam), search.doubt_scale);
}

float doubt_scale_for(const Model& model, const std::vector<Example>& examples, double loss) {
  const Beams beams = beams_of(model.weights, examples, model.search.beam);
  float low = 0.05F;
  float high = 100;
  while (high > 1.001F * low) {
    const float middle = std::sqrt(low * high);
    (expected_loss(beams, middle) < loss ? low : high) = middle;
  }
  return low;
}

}  // namespace foretune
