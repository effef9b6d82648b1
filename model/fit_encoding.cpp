#include "model/fit_encoding.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "predictor/base/random.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {
namespace {

constexpr std::size_t sampled_candidates = 20'000;

// `numbers` are sorted. Reals are measured in units of a small one among them, so that a density of 0.001 is as far
// from 0.01 as 10 is from 100.
Scaling fit_scaling(Kind kind, const std::vector<double>& numbers) {
  Scaling scaling;
  std::vector<double> magnitudes;
  for (const double x : numbers) {
    if (x != 0) magnitudes.push_back(std::abs(x));
  }
  if (kind == Kind::real && !magnitudes.empty()) {
    std::sort(magnitudes.begin(), magnitudes.end());
    scaling.unit = static_cast<float>(std::clamp(magnitudes[magnitudes.size() / 50], 1e-30, 1e30));
  }
  double sum = 0;
  double squares = 0;
  for (const double x : numbers) {
    const double logarithm = scaling.logarithm(x);
    sum += logarithm;
    squares += logarithm * logarithm;
  }
  const auto count = static_cast<double>(numbers.size());
  const double variance = squares / count - sum * sum / (count * count);
  // A value that is rare must not be cut off as an outlier.
  const double span = scaling.logarithm(numbers.back()) - scaling.logarithm(numbers.front());
  scaling.mean = static_cast<float>(sum / count);
  scaling.inverse_deviation = static_cast<float>(1 / std::max({std::sqrt(std::max(variance, 0.0)), span / 8, 1e-3}));
  return scaling;
}

std::vector<double> sorted_numbers(Kind kind, const std::vector<Slot>& slots) {
  std::vector<double> numbers;
  numbers.reserve(slots.size());
  for (const Slot slot : slots) numbers.push_back(number_of(kind, slot));
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

Token fit_token(const Spec& spec, const NamedNode& source, const std::vector<Slot>& slots, std::size_t gaps) {
  Token token{source.name, spec.program[source.node].kind};
  if (token.kind == Kind::word) {
    std::set<std::string> words;
    for (const Slot slot : slots) {
      if (slot != poison) words.insert(spec.program.decode(source.node, slot).word());
    }
    token.words.assign(words.begin(), words.end());
    return token;
  }
  const std::vector<double> numbers = sorted_numbers(token.kind, slots);
  token.min = numbers.front();
  token.max = numbers.back();
  token.scaling = fit_scaling(token.kind, numbers);
  for (std::size_t i = 0; i <= gaps; ++i) {
    const float knot = token.scaling(numbers[i * (numbers.size() - 1) / gaps]);
    if (token.knots.empty() || knot > token.knots.back() + 1e-3F) token.knots.push_back(knot);
  }
  if (token.knots.size() < 2) token.knots.clear();
  return token;
}

void keep_meaning(const Token& earlier, Token& token) {
  token.min = std::min(token.min, earlier.min);
  token.max = std::max(token.max, earlier.max);
  std::vector<std::string> words = earlier.words;
  for (const std::string& word : token.words) {
    if (std::find(words.begin(), words.end(), word) == words.end()) words.push_back(word);
  }
  token.words = std::move(words);
  if (earlier.knots.empty()) return;
  token.scaling = earlier.scaling;
  token.knots = earlier.knots;
}

std::vector<Token> fit_tokens(const Model& model, const TrainingSet& training, std::size_t gaps) {
  const std::vector<NamedNode> sources = token_sources(*model.spec);
  std::vector<Evaluator> evaluators = evaluators_of(model);
  std::vector<std::vector<Slot>> seen(sources.size());
  for (const Example& example : training.examples) {
    evaluators[example.device].set_problem(example.problem);
    for (std::size_t i = 0; i < sources.size(); ++i)
      seen[i].push_back(evaluators[example.device].slots()[sources[i].node]);
  }
  std::vector<Token> tokens;
  for (std::size_t i = 0; i < sources.size(); ++i) tokens.push_back(fit_token(*model.spec, sources[i], seen[i], gaps));
  return tokens;
}

std::vector<CandidateFeature> fit_candidate_features(const Model& model, const TrainingSet& training,
                                                     const Encoding* earlier) {
  const std::vector<NamedNode> sources = candidate_sources(*model.spec);
  std::vector<Evaluator> evaluators = evaluators_of(model);
  std::vector<std::vector<ListedConfiguration>> listed;
  for (const Device& device : model.devices) listed.push_back(model.listed_for(device));
  std::vector<std::vector<Slot>> seen(sources.size());
  Random random(0);
  std::size_t results = 0;
  for (const Example& example : training.examples) results += example.results.size();
  const std::size_t samples = std::min(sampled_candidates, 4 * results);
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const Example& example = training.examples[sample * training.examples.size() / samples];
    const Configuration& configuration =
        training.configurations[example.results[random.index(example.results.size())].configuration];
    const auto position = std::lower_bound(model.configurations.begin(), model.configurations.end(), configuration);
    Evaluator& evaluator = evaluators[example.device];
    evaluator.set_problem(example.problem);
    evaluator.set_configuration(configuration,
                                listed[example.device].at(position - model.configurations.begin()).resources);
    for (std::size_t i = 0; i < sources.size(); ++i) seen[i].push_back(evaluator.slots()[sources[i].node]);
  }
  std::vector<CandidateFeature> features;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Kind kind = model.spec->program[sources[i].node].kind;
    const std::vector<double> numbers = sorted_numbers(kind, seen[i]);
    if (const auto known =
            earlier != nullptr ? index_named(earlier->candidate_features, sources[i].name) : std::nullopt) {
      features.push_back(earlier->candidate_features[*known]);
    } else if (numbers.front() != numbers.back()) {
      features.push_back({sources[i].name, fit_scaling(kind, numbers)});
    }
  }
  return features;
}

}  // namespace

std::vector<Evaluator> evaluators_of(const Model& model) {
  std::vector<Evaluator> evaluators;
  evaluators.reserve(model.devices.size());
  for (const Device& device : model.devices) evaluators.emplace_back(*model.spec, device);
  return evaluators;
}

Encoding fit_encoding(const Model& model, const TrainingSet& training, const TrainSettings& settings,
                      const Encoding* earlier) {
  Encoding encoding{fit_tokens(model, training, settings.knots), model.devices.size() > 1 ? model.devices.size() : 0};
  for (Token& token : encoding.tokens) {
    const auto known = earlier != nullptr ? index_named(earlier->tokens, token.name) : std::nullopt;
    if (known && earlier->tokens[*known].kind == token.kind) keep_meaning(earlier->tokens[*known], token);
  }
  if (encoding.problem_width() == 0) encoding.devices = 1;  // a single problem still needs an input
  if (model.search.use_scorer) encoding.candidate_features = fit_candidate_features(model, training, earlier);
  return encoding;
}

}  // namespace foretune
