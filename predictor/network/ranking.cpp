#include "predictor/network/ranking.hpp"

#include <algorithm>

namespace foretune {

void sort_best_first(std::vector<Ranked>& ranked) {
  for (std::uint32_t i = 0; i < ranked.size(); ++i) ranked[i].place = i;
  std::sort(ranked.begin(), ranked.end(), [](const Ranked& a, const Ranked& b) {
    return a.score != b.score ? a.score > b.score : a.place < b.place;
  });
}

// With errors of Gumbel's distribution and scale t, the best of all exceeds the chosen by t log(sum of exp(lead / t)).
float expected_share(std::span<const Ranked> ranked, std::size_t chosen, float uncertainty_scale) {
  const std::size_t rivals = std::min<std::size_t>(ranked.size(), 4);
  float log_uncertainty = 0;
  for (std::size_t i = 0; i < rivals; ++i) log_uncertainty += ranked[i].log_uncertainty / static_cast<float>(rivals);
  const float scale = uncertainty_scale * Network::usual_uncertainty * std::exp(log_uncertainty);
  constexpr float negligible_lead = -17;  // its exponential is lost in a sum of 1 or more
  float sum = 0;
  for (const Ranked& each : ranked) {
    const float lead = (each.score - ranked.front().score) / scale;
    if (lead < negligible_lead) break;
    sum += std::exp(lead);
  }
  const float share = std::exp(ranked[chosen].score - ranked.front().score - scale * std::log(sum));
  return share >= 0 && share <= 1 ? share : 0;
}

void Ranking::set_problem(const Featurizer& featurizer, const Evaluator& evaluator) {
  featurizer_ = &featurizer;
  evaluator_ = &evaluator;
  featurizer.shared_features(evaluator.slots(), inputs_);
}

void Ranking::score(std::vector<Ranked>& candidates, bool sifts, Network& network, float decoder_weight) {
  configurations_.clear();
  for (const Ranked& each : candidates) configurations_.push_back(each.candidate);
  featurizer_->candidates(*evaluator_, configurations_, inputs_, sifts ? &kept_ : nullptr);
  if (sifts) {
    for (std::size_t i = 0; i < kept_.size(); ++i) candidates[i] = candidates[kept_[i]];
    candidates.resize(kept_.size());
  }
  if (candidates.empty()) return;
  opinions_.resize(candidates.size());
  network.score(inputs_, opinions_);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    candidates[i].score = ordered(opinions_[i].score + decoder_weight * candidates[i].log_probability);
    candidates[i].log_uncertainty = opinions_[i].log_uncertainty;
  }
}

}  // namespace foretune
