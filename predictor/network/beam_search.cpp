#include "predictor/network/beam_search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace foretune {
namespace {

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
    if (prefix.unfed == no_symbol || count == 0 || !is_decoded(spec.parameters[level], branches_[starts_[i]].value))
      continue;
    steps_.push_back({prefix.state, prefix.unfed});
    prefix.state = state_count_++;
    prefix.unfed = no_symbol;
  }
  if (!steps_.empty()) network.advance(steps_);
}

void BeamSearch::extend(const Spec& spec, const Symbols& symbols, Tree& tree, Network& network, std::size_t level) {
  branches_.clear();
  starts_.assign(1, 0);
  for (const Prefix& prefix : beam_) {
    tree.branches(prefix.position, level, own_branches_);
    branches_.insert(branches_.end(), own_branches_.begin(), own_branches_.end());
    starts_.push_back(branches_.size());
  }
  feed(network, spec, level);

  const auto symbol = [&](const Tree::Branch& branch) { return symbol_of(spec, symbols, level, branch.value); };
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
      if (symbol(branch) != no_symbol) child.unfed = symbol(branch);
      child.number = prefix_count_++;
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
      return a.log_probability != b.log_probability ? a.log_probability > b.log_probability : a.number < b.number;
    });
    next_.erase(end, next_.end());
  }
  beam_.swap(next_);
}

std::vector<Ranked>& BeamSearch::run(const Spec& spec, const Symbols& symbols, Tree& tree, Network& network,
                                     const SearchSettings& settings) {
  state_count_ = 1;
  prefix_count_ = 0;
  beam_.assign(1, {Tree::root, 0, 0, no_symbol, 0});
  for (std::size_t level = 0; level < spec.parameters.size(); ++level) {
    extend(spec, symbols, tree, network, level);
    prune(settings);
  }
  std::ranges::sort(beam_, {}, &Prefix::position);
  proposed_.clear();
  for (const Prefix& prefix : beam_) proposed_.push_back({&tree.at(prefix.position), prefix.log_probability});
  return proposed_;
}

}  // namespace foretune
