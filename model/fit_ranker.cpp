#include "model/fit_ranker.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "model/initial_weights.hpp"

namespace foretune {
namespace {

void check_table(const FeatureTable& table) {
  const std::size_t candidates = std::accumulate(table.lengths.begin(), table.lengths.end(), std::size_t{0});
  if (table.features.empty() || table.lengths.empty()) throw InputError("there is no measurement to learn from");
  if (table.rows.size() != candidates * (table.features.size() + 1) || table.repeats.size() != table.lengths.size() ||
      std::ranges::min(table.lengths) == 0 || std::ranges::min(table.repeats) == 0)
    throw InputError("the sweeps do not match their rows of features");
  if (!std::ranges::all_of(table.rows, [](float value) { return std::isfinite(value); }))
    throw InputError("a feature or a share is not finite");
}

Ranker::Feature fit_feature(const FeatureTable& table, std::size_t column) {
  Ranker::Feature feature{table.features[column], table.rows[column], table.rows[column]};
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t i = column; i < table.rows.size(); i += table.features.size() + 1, ++count) {
    const float value = table.rows[i];
    feature.min = std::min(feature.min, value);
    feature.max = std::max(feature.max, value);
    sum += value;
    squares += static_cast<double>(value) * value;
  }
  const double deviation = std::sqrt(std::max(squares / count - sum * sum / (count * count), 0.0));
  feature.mean = static_cast<float>(sum / count);
  // A value that is rare must not become a huge input.
  feature.inverse_deviation = static_cast<float>(1 / std::max({deviation, (feature.max - feature.min) / 4.0, 1e-3}));
  return feature;
}

ScorerExample example_of(const Ranker& ranker, const float* rows, std::size_t length) {
  const std::size_t width = ranker.features.size();
  std::vector<const float*> best_first(length);
  for (std::size_t i = 0; i < length; ++i) best_first[i] = rows + i * (width + 1);
  std::ranges::stable_sort(best_first, std::greater<>(), [&](const float* row) { return row[width]; });
  ScorerExample example;
  std::vector<float> features;
  for (const float* row : best_first) {
    features.insert(features.end(), row, row + width);
    example.targets.push_back({row[width]});
  }
  example.inputs = ranker.inputs_for(features);
  return example;
}

}  // namespace

Ranker fit_ranker(const FeatureTable& table, TrainSettings settings, const FitProgress& progress,
                  const ScorerGradient& add_gradient) {
  check_table(table);
  if (settings.scorer_width == 0) throw InputError("a ranker is nothing but scorers, so scorer_width cannot be 0");
  Ranker ranker;
  for (std::size_t i = 0; i < table.features.size(); ++i) ranker.features.push_back(fit_feature(table, i));
  std::vector<ScorerExample> examples(table.lengths.size());
  ScorerExamples pass;
  const float* rows = table.rows.data();
  for (std::size_t i = 0; i < examples.size(); ++i) {
    examples[i] = example_of(ranker, rows, table.lengths[i]);
    rows += table.lengths[i] * (table.features.size() + 1);
    pass.insert(pass.end(), table.repeats[i], &examples[i]);
  }

  settings.fit_to_table(examples.size(), true, false);
  ranker.scorers.resize(settings.teachers);
  side_by_side(settings.teachers, progress, [&](std::size_t i, const FitProgress& report) {
    TrainSettings own = settings;
    own.seed += 1000 * i;
    ranker.scorers[i] = initial_scorer(table.features.size(), own);
    fit_scorer(ranker.scorers[i], pass, {}, own, report, add_gradient);
  });
  return ranker;
}

}  // namespace foretune
