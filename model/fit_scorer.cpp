#include "model/fit_scorer.hpp"

#include <algorithm>

#include "model/descent.hpp"
#include "model/matrices.hpp"
#include "model/shuffled.hpp"

namespace foretune {
namespace {

constexpr std::size_t min_validation = 4;
constexpr std::size_t max_validation = 400;
constexpr std::size_t whitening_examples = 1000;
// Directions in which the features vary less than this are not stretched further.
constexpr float min_variance = 0.01F;
// What every direction's variance becomes. It sets the first layer's learning rate against the others'.
constexpr float whitened_variance = 0.25F;

// Draws one candidate from each of a set of ranges of ranks that widen quickly, so most candidates are contenders.
class CandidateDraw {
 public:
  CandidateDraw(std::size_t count, std::uint64_t seed) : count_(count), random_(seed) {
    for (std::size_t i = 0; i <= count; ++i)
      curve_.push_back(std::pow(static_cast<double>(i) / static_cast<double>(count), 3));
  }

  const ScorerExample& from(const ScorerExample& all) {
    if (all.targets.size() <= count_) return all;
    const auto spare = static_cast<double>(all.targets.size() - count_);
    const auto start_of = [&](std::size_t i) { return i + static_cast<std::size_t>(spare * curve_[i]); };
    ranks_.clear();
    drawn_.targets.clear();
    for (std::size_t i = 0; i < count_; ++i) {
      const auto length = static_cast<double>(start_of(i + 1) - start_of(i));
      ranks_.push_back(static_cast<std::uint32_t>(start_of(i) + static_cast<std::size_t>(random_.uniform() * length)));
      drawn_.targets.push_back(all.targets[ranks_.back()]);
    }
    drawn_.inputs.select(all.inputs, ranks_);
    return drawn_;
  }

 private:
  std::size_t count_;
  Random random_;
  std::vector<double> curve_;
  std::vector<std::uint32_t> ranks_;
  ScorerExample drawn_;
};

// Features are logarithms of products of the same few sizes, so they are strongly correlated. What ranks candidates,
// such as the work that padding wastes, lies in their small differences.
Matrix whitening_for(const ScorerExamples& examples, std::size_t width, std::uint64_t seed) {
  CandidateDraw draw(8, seed);
  Matrix rows = zeros(0, (width / row_multiple + 1) * row_multiple);
  for (std::size_t i = 0; i < examples.size(); i += examples.size() / whitening_examples + 1) {
    const ScorerInputs& inputs = draw.from(*examples[i]).inputs;
    for (std::size_t candidate = 0; candidate < inputs.count; ++candidate) {
      rows.values.resize(++rows.rows * rows.columns);
      std::ranges::copy(inputs.shared, std::copy_n(inputs.own.data() + candidate * inputs.own_width(),
                                                   inputs.own_width(), rows.row(rows.rows - 1)));
    }
  }
  const Matrix sums = product(rows.view().transposed(), rows);
  Matrix covariance = zeros(width, width);
  copy_into({sums.row(0), width, width, sums.columns}, covariance);
  for (float& value : covariance.values) value /= static_cast<float>(rows.rows);
  for (std::size_t i = 0; i < width; ++i) covariance.row(i)[i] += min_variance;
  for (float& value : covariance.values) value /= whitened_variance;
  return whitening_of(covariance);
}

}  // namespace

double mean_loss(const Weights& weights, const ScorerExamples& examples, const TrainSettings& settings) {
  ScorerLoss loss;
  loss.use(weights);
  CandidateDraw same_draw(settings.candidates, 0);
  double total = 0;
  double count = 0;
  for (std::size_t i = 0; i < examples.size(); i += examples.size() / max_validation + 1, ++count)
    total += loss.forward(same_draw.from(*examples[i])).score;
  return total / std::max(count, 1.0);
}

std::size_t fit_scorer(Weights& weights, const ScorerExamples& examples, const ScorerExamples& validation,
                       const TrainSettings& settings, const FitProgress& progress, const ScorerGradient& add_gradient) {
  ScorerLoss loss;
  Shuffled order(examples.size(), settings.seed);
  CandidateDraw draw(settings.candidates, settings.seed + 1);
  const std::size_t batch = std::min(settings.batch, examples.size());
  Objective objective{Part::scorer, [&](const Weights& current, Weights& gradient) {
                        loss.use(current);
                        double total = 0;
                        for (std::size_t i = 0; i < batch; ++i) {
                          const ScorerExample& example = draw.from(*examples[order.next()]);
                          total += loss.forward(example).score;
                          loss.backward(example, gradient);
                        }
                        return total / static_cast<double>(batch);
                      }};
  if (add_gradient) {
    objective.next_batch = [&](const Weights& current, Weights& gradient) {
      std::vector<ScorerExample> drawn(batch);
      for (ScorerExample& example : drawn) example = draw.from(*examples[order.next()]);
      return add_gradient(current, drawn, gradient) / static_cast<double>(batch);
    };
  }
  if (validation.size() >= min_validation)
    objective.validation_loss = [&](const Weights& current) { return mean_loss(current, validation, settings); };
  // Long steps in directions that few new problems span would undo what an earlier model knows.
  if (settings.whitens && !settings.keeps_to_start)
    objective.whitening = whitening_for(examples, weights.scorer_features.inputs(), settings.seed);
  return descend(weights, objective, settings, progress);
}

}  // namespace foretune
