#include "model/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foretune {

namespace {

constexpr float contender_temperature = 0.05F;

// Each scorer has its own constant, so they are lined up on the contenders before they are compared.
std::vector<Lesson::Result> pooled(const std::vector<std::vector<Network::Opinion>>& opinions) {
  std::vector<Lesson::Result> results(opinions.front().size());
  const auto count = static_cast<float>(opinions.size());
  for (const auto& own : opinions) {
    for (std::size_t i = 0; i < results.size(); ++i) results[i].log_share += own[i].score / count;
  }
  const float best = std::ranges::max(results, {}, &Lesson::Result::log_share).log_share;
  std::vector<float> weights;
  weights.reserve(results.size());
  for (Lesson::Result& result : results)
    weights.push_back(std::exp((result.log_share -= best) / contender_temperature));
  const float total = std::accumulate(weights.begin(), weights.end(), 0.0F);
  for (const auto& own : opinions) {
    float constant = 0;
    for (std::size_t i = 0; i < results.size(); ++i)
      constant += weights[i] / total * (own[i].score - results[i].log_share);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const float difference = own[i].score - constant - results[i].log_share;
      const float doubt = Network::usual_doubt * std::exp(own[i].log_doubt);
      results[i].doubt += (difference * difference + doubt * doubt / 4) / count;
    }
  }
  for (Lesson::Result& result : results) result.doubt = std::sqrt(result.doubt) + 1e-4F;
  return results;
}

}  // namespace

Scoring::Scoring(const Model& model, std::size_t device)
    : model_(model),
      symbols_(*model.spec),
      featurizer_(*model.spec, model.encoding, model.devices[device], device),
      evaluator_(*model.spec, model.devices[device]),
      space_(model.space_for(model.devices[device])) {}

void Scoring::gather(Tree& tree, Tree::Position position, std::size_t level) {
  if (level == model_.spec->parameters.size()) return candidates_.push_back(&tree.at(position));
  std::vector<Tree::Branch> branches;
  tree.branches(position, level, branches);
  for (const Tree::Branch& branch : branches) gather(tree, branch.next, level + 1);
}

std::vector<Lesson::Result> Scoring::rank(const Problem& problem, std::span<const Weights> scorers) {
  evaluator_.set_problem(problem);
  if (evaluator_.broken_rule(0) != nullptr) return {};
  const Restrictions none;
  const std::unique_ptr<Tree> tree = space_->tree(evaluator_, none);
  candidates_.clear();
  gather(*tree, Tree::root, 0);
  if (candidates_.empty()) return {};

  std::vector<float> features;
  featurizer_.candidates(evaluator_, candidates_, features);
  std::vector<std::uint32_t> symbols;
  for (const ListedConfiguration* candidate : candidates_) {
    for (std::size_t level = 0; level < candidate->configuration.size(); ++level)
      symbols.push_back(symbol_of(*model_.spec, symbols_, level, candidate->configuration[level]));
  }
  std::vector<std::vector<Network::Opinion>> opinions;
  for (const Weights& scorer : scorers) {
    network_.use(scorer);
    network_.score(features, symbols, opinions.emplace_back(candidates_.size()));
  }

  std::vector<Lesson::Result> results = pooled(opinions);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto listed = std::ranges::lower_bound(model_.configurations, candidates_[i]->configuration);
    results[i].configuration = static_cast<std::uint32_t>(listed - model_.configurations.begin());
  }
  std::ranges::stable_sort(results, std::greater<>(), &Lesson::Result::log_share);
  return results;
}

}  // namespace foretune
