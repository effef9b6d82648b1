#include "model/forest.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "predictor/spec/evaluator.hpp"

namespace foretune {
namespace {

constexpr std::size_t tree_count = 64;
constexpr std::size_t min_leaf = 2;
constexpr int cuts_compared = 10;
constexpr int max_draws = 60;

}  // namespace

Forest::Forest(const Model& model, const TrainingSet& training, std::uint64_t seed)
    : training_(training), spec_(*model.spec), symbols_(spec_) {
  for (const Token& token : model.encoding.tokens) {
    if (token.width() > 0) starts_.push_back(starts_.back() + token.width());
  }
  if (model.encoding.devices > 0) starts_.push_back(model.encoding.problem_width());
  const std::size_t count = training.examples.size();
  tokens_.resize(count * starts_.back());
  for (std::size_t device = 0; device < model.devices.size(); ++device) {
    const Featurizer featurizer(spec_, model.encoding, model.devices[device], device);
    Evaluator evaluator(spec_, model.devices[device]);
    for (std::size_t i = 0; i < count; ++i) {
      if (training.examples[i].device != device) continue;
      evaluator.set_problem(training.examples[i].problem);
      featurizer.tokens(evaluator.slots(), &tokens_[i * starts_.back()]);
    }
  }
  for (std::size_t tree = 0; tree < tree_count; ++tree) {
    vertices_.push_back({tree * count, (tree + 1) * count, {}});
    for (std::uint32_t i = 0; i < count; ++i) members_.push_back(i);
  }
  Random random(seed);
  for (std::size_t vertex = 0; vertex < vertices_.size(); ++vertex) split(vertex, random);
}

const Configuration& Forest::winner_of(std::uint32_t example) const {
  return training_.configurations[training_.examples[example].results.front().configuration];
}

// A token's first entry is its logarithm, which is drawn most often.
std::optional<Forest::Cut> Forest::random_cut(std::span<const std::uint32_t> examples, Random& random) const {
  const std::size_t token = random.index(starts_.size() - 1);
  Cut cut{starts_[token], starts_[token]};
  if (random.chance(0.3)) {
    cut.first = cut.second = starts_[token] + random.index(starts_[token + 1] - starts_[token]);
  } else if (random.chance(0.4)) {
    cut.second = starts_[random.index(starts_.size() - 1)];
  }
  float low = std::numeric_limits<float>::infinity();
  float high = -low;
  for (const std::uint32_t example : examples) {
    low = std::min(low, cut.value(tokens_of(example)));
    high = std::max(high, cut.value(tokens_of(example)));
  }
  cut.threshold = static_cast<float>(random.uniform(low, high));
  return low < high ? std::optional(cut) : std::nullopt;
}

// Gini's, summed over the parameters. It is 0 if one side is too small.
double Forest::purity_after(const Cut& cut, std::span<const std::uint32_t> examples) const {
  std::vector<double> counts(2 * symbols_.count);
  std::array<std::size_t, 2> sizes{};
  std::array<double, 2> squares{};
  for (const std::uint32_t example : examples) {
    const std::size_t side = cut.value(tokens_of(example)) > cut.threshold ? 1 : 0;
    ++sizes[side];
    const Configuration& winner = winner_of(example);
    for (std::size_t level = 0; level < winner.size(); ++level) {
      const std::uint32_t symbol = symbol_of(spec_, symbols_, level, winner[level]);
      if (symbol != no_symbol) squares[side] += 2 * counts[side * symbols_.count + symbol]++ + 1;
    }
  }
  if (std::min(sizes[0], sizes[1]) < min_leaf) return 0;
  return squares[0] / static_cast<double>(sizes[0]) + squares[1] / static_cast<double>(sizes[1]);
}

void Forest::split(std::size_t vertex, Random& random) {
  const std::size_t begin = vertices_[vertex].begin;
  const std::size_t end = vertices_[vertex].end;
  const std::span<std::uint32_t> examples = std::span(members_).subspan(begin, end - begin);
  if (examples.size() < 2 * min_leaf) return;
  Cut best;
  double best_purity = 0;
  for (int draw = 0, compared = 0; draw < max_draws && compared < cuts_compared; ++draw) {
    const std::optional<Cut> cut = random_cut(examples, random);
    if (!cut) continue;
    ++compared;
    const double purity = purity_after(*cut, examples);
    if (purity <= best_purity) continue;
    best_purity = purity;
    best = *cut;
  }
  if (best_purity == 0) return;
  const auto above = std::stable_partition(examples.begin(), examples.end(), [&](std::uint32_t example) {
    return best.value(tokens_of(example)) <= best.threshold;
  });
  const std::size_t middle = begin + static_cast<std::size_t>(above - examples.begin());
  vertices_[vertex] = {begin, end, best, vertices_.size()};
  vertices_.insert(vertices_.end(), {{begin, middle, {}}, {middle, end, {}}});
}

void Forest::vote(std::span<const float> tokens, double weight, std::map<Configuration, double>& votes) const {
  for (std::size_t tree = 0; tree < tree_count; ++tree) {
    const Vertex* at = &vertices_[tree];
    while (at->low != 0) at = &vertices_[at->low + (at->cut.value(tokens.data()) > at->cut.threshold ? 1 : 0)];
    for (std::size_t i = at->begin; i < at->end; ++i)
      votes[winner_of(members_[i])] += weight / static_cast<double>(tree_count * (at->end - at->begin));
  }
}

}  // namespace foretune
