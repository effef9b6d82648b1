#include "model/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foretune {
namespace {

constexpr float contender_temperature = 0.05F;
// An example keeps the best of a problem's candidates and a random draw of the rest, which bounds memory.
constexpr std::size_t best_candidates = 128;
constexpr std::size_t other_candidates = 128;
// Ranking all of a longer list for every problem would make training quadratic in the size of a sparse table.
constexpr std::size_t max_ranked_in_full = 8192;
constexpr std::size_t drawn_candidates = 512;

using Candidates = std::vector<const ListedConfiguration*>;

Candidates some_leaves(Tree& tree, std::size_t levels, const std::vector<ListedConfiguration>& listed,
                       std::span<const Example::Result> favourites, Random random) {
  Candidates leaves;
  for (const Example::Result& result : favourites) {
    if (const auto leaf = find_leaf(tree, listed[result.configuration].configuration))
      leaves.push_back(&tree.at(*leaf));
  }
  std::vector<Tree::Branch> branches;
  for (std::size_t draw = 0; draw < drawn_candidates; ++draw) {
    Tree::Position position = Tree::root;
    for (std::size_t level = 0; level < levels; ++level) {
      tree.branches(position, level, branches);
      if (branches.empty()) return {};
      position = branches[random.index(branches.size())].next;
    }
    leaves.push_back(&tree.at(position));
  }
  std::ranges::sort(leaves, {}, &ListedConfiguration::position);
  leaves.erase(std::unique(leaves.begin(), leaves.end()), leaves.end());
  return leaves;
}

}  // namespace

std::vector<Example::Result> pooled_opinions(const ScorerInputs& inputs, std::span<const Weights> scorers) {
  thread_local NativeNetwork network;
  std::vector<Example::Result> results(inputs.count);
  if (results.empty()) return results;
  std::vector<std::vector<Network::Opinion>> opinions;
  const auto count = static_cast<float>(scorers.size());
  for (const Weights& scorer : scorers) {
    network.use(scorer);
    network.score(inputs, opinions.emplace_back(inputs.count));
    for (std::uint32_t i = 0; i < inputs.count; ++i)
      results[i] = {i, results[i].log_share + opinions.back()[i].score / count};
  }
  const float best = std::ranges::max(results, {}, &Example::Result::log_share).log_share;
  std::vector<float> weights;
  weights.reserve(results.size());
  for (Example::Result& result : results)
    weights.push_back(std::exp(std::max((result.log_share -= best) / contender_temperature, -20.0F)));
  const float total = std::accumulate(weights.begin(), weights.end(), 0.0F);
  // Each scorer has its own constant, so they are lined up on the contenders before they are compared.
  for (const auto& own : opinions) {
    float constant = 0;
    for (std::size_t i = 0; i < results.size(); ++i)
      constant += weights[i] / total * (own[i].score - results[i].log_share);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const float difference = own[i].score - constant - results[i].log_share;
      const float error = Network::usual_uncertainty * std::exp(own[i].log_uncertainty);
      results[i].uncertainty += (difference * difference + error * error / 4) / count;
    }
  }
  for (Example::Result& result : results) result.uncertainty = std::sqrt(result.uncertainty) + 1e-4F;
  return results;
}

std::vector<Example::Result> best_first(std::vector<Example::Result> results) {
  std::ranges::stable_sort(results, std::greater<>(), &Example::Result::log_share);
  return results;
}

Scoring::Scoring(const Model& model) : model_(model) {
  for (const Device& device : model.devices) {
    devices_.push_back({Featurizer(*model.spec, model.encoding, device, devices_.size()),
                        Evaluator(*model.spec, device), model.listed_for(device), model.space_for(device)});
  }
}

ScorerInputs Scoring::inputs(const Problem& problem, std::size_t device,
                             std::span<const ListedConfiguration* const> candidates) const {
  Evaluator evaluator = devices_[device].evaluator;
  evaluator.set_problem(problem);
  ScorerInputs result;
  devices_[device].featurizer.shared_features(evaluator.slots(), result);
  devices_[device].featurizer.candidates(evaluator, candidates, result);
  return result;
}

ScorerExample Scoring::encode(const Example& example) const {
  ScorerExample encoded{.fold = fold_of(*model_.spec, example.problem), .is_complete = example.is_complete};
  Random random(problem_hash(*model_.spec, example.problem));
  const double other_chance =
      static_cast<double>(other_candidates) /
      static_cast<double>(std::max(example.results.size(), best_candidates + 1) - best_candidates);
  Candidates candidates;
  for (const Example::Result& result : example.results) {
    if (candidates.size() >= best_candidates && !random.chance(other_chance)) continue;
    candidates.push_back(&devices_[example.device].listed[result.configuration]);
    encoded.targets.push_back(
        {result.log_share - example.results.front().log_share, result.uncertainty, result.weight});
  }
  encoded.inputs = inputs(example.problem, example.device, candidates);
  return encoded;
}

Scoring::Valid Scoring::valid_for(const Problem& problem, std::size_t device,
                                  std::span<const Example::Result> favourites) const {
  const OnDevice& own = devices_[device];
  Evaluator evaluator = own.evaluator;
  evaluator.set_problem(problem);
  Valid valid;
  if (evaluator.broken_rule(0) != nullptr) return valid;
  const Restrictions restrictions{.care = Restrictions::Care::quick};
  const std::unique_ptr<Tree> tree = own.space->tree(evaluator, restrictions);
  const std::size_t levels = model_.spec->parameters.size();
  const Candidates candidates =
      own.listed.size() <= max_ranked_in_full
          ? tree->leaves()
          : some_leaves(*tree, levels, own.listed, favourites, Random(problem_hash(*model_.spec, problem)));
  own.featurizer.shared_features(evaluator.slots(), valid.inputs);
  own.featurizer.candidates(evaluator, candidates, valid.inputs, &valid.positions);
  for (std::uint32_t& position : valid.positions) position = candidates[position]->position;
  return valid;
}

std::vector<Example::Result> Scoring::rank(const Problem& problem, std::size_t device, std::span<const Weights> scorers,
                                           std::span<const Example::Result> favourites) const {
  const Valid valid = valid_for(problem, device, favourites);
  std::vector<Example::Result> results = best_first(pooled_opinions(valid.inputs, scorers));
  for (Example::Result& result : results) result.configuration = valid.positions[result.configuration];
  return results;
}

}  // namespace foretune
