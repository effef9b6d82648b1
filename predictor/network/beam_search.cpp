#include "predictor/network/beam_search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace foretune {
namespace {

// Damaged weights must not break the ordering that sorting relies on.
float ordered(float x) { return std::isnan(x) ? -std::numeric_limits<float>::infinity() : x; }

void log_softmax(std::span<float> logits) {
  const float largest = *std::max_element(logits.begin(), logits.end());
  float sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  const float log_sum = largest + std::log(sum);
  for (float& logit : logits) logit = ordered(logit - log_sum);
}

}  // namespace

// With errors of Gumbel's distribution and scale t, the best of all exceeds the chosen by t log(sum of exp(lead / t)).
float expected_share(std::span<const Ranked> ranked, std::size_t chosen, float doubt_scale) {
  const std::size_t rivals = std::min<std::size_t>(ranked.size(), 4);
  float log_doubt = 0;
  for (std::size_t i = 0; i < rivals; ++i) log_doubt += ranked[i].log_doubt / static_cast<float>(rivals);
  const float scale = doubt_scale * Network::usual_doubt * std::exp(log_doubt);
  float sum = 0;
  for (const Ranked& each : ranked) sum += std::exp((each.score - ranked.front().score) / scale);
  const float share = std::exp(ranked[chosen].score - ranked.front().score - scale * std::log(sum));
  return share >= 0 && share <= 1 ? share : 0;
}

// A symbol is fed only when the next one is about to be decoded, so the last step and pruned prefixes cost nothing.
void BeamSearch::feed(Network& network, const Spec& spec, std::size_t level) {
  steps_.clear();
  for (std::size_t i = 0; i < beam_.size(); ++i) {
    Prefix& prefix = beam_[i];
    const std::size_t count = starts_[i + 1] - starts_[i];
    if (prefix.unfed == Network::no_symbol || count == 0 ||
        !is_decoded(spec.parameters[level], branches_[starts_[i]].value))
      continue;
    steps_.push_back({prefix.state, prefix.unfed});
    prefix.state = state_count_++;
    prefix.unfed = Network::no_symbol;
  }
  if (!steps_.empty()) network.advance(steps_);
}

void BeamSearch::extend(const Inputs& inputs, Tree& tree, Network& network, std::size_t level) {
  branches_.clear();
  starts_.assign(1, 0);
  for (const Prefix& prefix : beam_) {
    tree.branches(prefix.position, level, own_branches_);
    branches_.insert(branches_.end(), own_branches_.begin(), own_branches_.end());
    starts_.push_back(branches_.size());
  }
  feed(network, inputs.spec, level);

  const auto symbol = [&](const Tree::Branch& branch) {
    return symbol_of(inputs.spec, inputs.symbols, level, branch.value);
  };
  const auto branches_of = [&](std::size_t i) {
    return std::span(branches_).subspan(starts_[i], starts_[i + 1] - starts_[i]);
  };
  steps_.clear();
  for (std::size_t i = 0; i < beam_.size(); ++i) {
    if (branches_of(i).size() < 2) continue;
    for (const Tree::Branch& branch : branches_of(i)) steps_.push_back({beam_[i].state, symbol(branch)});
  }
  numbers_.resize(steps_.size());
  if (!steps_.empty()) network.logits(steps_, numbers_);

  next_.clear();
  float* log_probability = numbers_.data();
  for (std::size_t i = 0; i < beam_.size(); ++i) {
    const bool is_choice = branches_of(i).size() > 1;
    if (is_choice) log_softmax({log_probability, branches_of(i).size()});
    for (const Tree::Branch& branch : branches_of(i)) {
      Prefix child = beam_[i];
      child.position = branch.next;
      if (is_choice) child.log_probability += *log_probability++;
      if (symbol(branch) != Network::no_symbol) child.unfed = symbol(branch);
      child.link = static_cast<std::uint32_t>(links_.size());
      links_.push_back({symbol(branch), beam_[i].link});
      next_.push_back(child);
    }
  }
}

void BeamSearch::prune(const SearchSettings& settings) {
  float best = -std::numeric_limits<float>::infinity();
  for (const Prefix& prefix : next_) best = std::max(best, prefix.log_probability);
  std::erase_if(next_, [&](const Prefix& prefix) { return prefix.log_probability < best - settings.margin; });
  if (next_.size() > settings.beam) {
    const auto end = next_.begin() + static_cast<std::ptrdiff_t>(settings.beam);
    std::nth_element(next_.begin(), end, next_.end(), [](const Prefix& a, const Prefix& b) {
      return a.log_probability != b.log_probability ? a.log_probability > b.log_probability : a.link < b.link;
    });
    next_.erase(end, next_.end());
  }
  beam_.swap(next_);
}

void BeamSearch::rerank(const Inputs& inputs, Tree& tree, Network& network, float decoder_weight) {
  const std::size_t levels = inputs.spec.parameters.size();
  candidates_.clear();
  features_.clear();
  kept_.clear();
  for (const Prefix& prefix : beam_) candidates_.push_back(&tree.at(prefix.position));
  inputs.featurizer.candidates(inputs.evaluator, candidates_, features_, tree.is_exact() ? nullptr : &kept_);
  if (!tree.is_exact()) {
    for (std::size_t i = 0; i < kept_.size(); ++i) {
      beam_[i] = beam_[kept_[i]];
      ranked_[i] = ranked_[kept_[i]];
    }
    beam_.resize(kept_.size());
    ranked_.resize(kept_.size());
    if (kept_.empty()) return;
  }
  symbols_.resize(beam_.size() * levels);
  for (std::size_t i = 0; i < beam_.size(); ++i) {
    std::uint32_t link = beam_[i].link;
    for (std::size_t level = levels; level-- > 0; link = links_[link].previous)
      symbols_[i * levels + level] = links_[link].symbol;
  }
  opinions_.resize(beam_.size());
  network.score(features_, symbols_, opinions_);
  for (std::size_t i = 0; i < beam_.size(); ++i) {
    ranked_[i].score = ordered(opinions_[i].score + decoder_weight * ranked_[i].log_probability);
    ranked_[i].log_doubt = opinions_[i].log_doubt;
  }
}

const std::vector<Ranked>& BeamSearch::run(const Inputs& inputs, Tree& tree, Network& network,
                                           const SearchSettings& settings) {
  state_count_ = 1;
  links_.clear();
  beam_.assign(1, {Tree::root, 0, 0, Network::no_symbol, 0});
  for (std::size_t level = 0; level < inputs.spec.parameters.size(); ++level) {
    extend(inputs, tree, network, level);
    prune(settings);
  }
  ranked_.clear();
  for (const Prefix& prefix : beam_)
    ranked_.push_back({prefix.position, prefix.log_probability, prefix.log_probability});
  if (settings.use_scorer && !beam_.empty()) rerank(inputs, tree, network, settings.decoder_weight);
  std::sort(ranked_.begin(), ranked_.end(),
            [](const Ranked& a, const Ranked& b) { return a.score != b.score ? a.score > b.score : a.leaf < b.leaf; });
  return ranked_;
}

}  // namespace foretune
