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
    const bool decoded = is_decoded(inputs.spec.parameters[level], branch.value);
    return decoded ? static_cast<std::uint32_t>(inputs.symbols.first[level] + branch.value) : Network::no_symbol;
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
  features_.resize(beam_.size() * inputs.feature_count);
  symbols_.resize(beam_.size() * levels);
  for (std::size_t i = 0; i < beam_.size(); ++i) {
    tree.evaluate_features(beam_[i].position);
    inputs.featurizer.candidate(inputs.slots, features_.data() + i * inputs.feature_count);
    std::uint32_t link = beam_[i].link;
    for (std::size_t level = levels; level-- > 0; link = links_[link].previous)
      symbols_[i * levels + level] = links_[link].symbol;
  }
  numbers_.resize(beam_.size());
  network.score(features_, symbols_, numbers_);
  for (std::size_t i = 0; i < beam_.size(); ++i)
    ranked_[i].score = ordered(numbers_[i] + decoder_weight * ranked_[i].log_probability);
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
