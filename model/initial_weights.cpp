#include "model/initial_weights.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "predictor/base/random.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// What a row stands for, and the kind of rows whose average replaces it if it is new.
struct Label {
  std::string name;
  std::string family;
};

std::vector<Label> input_labels(const Model& model) {
  std::vector<Label> labels;
  for (const Token& token : model.encoding.tokens) {
    for (std::size_t i = 0; i < token.width(); ++i)
      labels.push_back({lowercase(concat(token.name, '=', token.kind == Kind::word ? token.words[i] : concat(i))), {}});
  }
  for (std::size_t i = 0; i < model.encoding.devices; ++i) labels.push_back({"$" + model.devices[i].name, "$device"});
  return labels;
}

std::vector<Label> symbol_labels(const Model& model) {
  std::vector<Label> labels;
  for (const Parameter& parameter : model.spec->parameters) {
    for (const Value& value : parameter.values)
      labels.push_back({lowercase(concat(parameter.name, '=', value.text())), lowercase(parameter.name)});
  }
  return labels;
}

std::vector<Label> feature_labels(const Model& model) {
  std::vector<Label> labels;
  for (const CandidateFeature& feature : model.encoding.candidate_features)
    labels.push_back({lowercase(feature.name), {}});
  for (std::size_t i = 0; i < model.encoding.devices; ++i) labels.push_back({"$" + model.devices[i].name, "$device"});
  return labels;
}

Matrix rearranged(const Matrix& from, const std::vector<Label>& old_rows, const std::vector<Label>& new_rows) {
  std::map<std::string, std::vector<std::size_t>> named;
  std::map<std::string, std::vector<std::size_t>> families;
  for (std::size_t row = 0; row < old_rows.size(); ++row) {
    named[old_rows[row].name].push_back(row);
    if (!old_rows[row].family.empty()) families[old_rows[row].family].push_back(row);
  }
  Matrix to{new_rows.size(), from.columns, Floats(new_rows.size() * from.columns)};
  for (std::size_t row = 0; row < new_rows.size(); ++row) {
    const Label& label = new_rows[row];
    const std::vector<std::size_t>& sources = named.contains(label.name) ? named[label.name] : families[label.family];
    for (const std::size_t source : sources) {
      for (std::size_t column = 0; column < to.columns; ++column)
        to.values[row * to.columns + column] += from.row(source)[column] / static_cast<float>(sources.size());
    }
  }
  return to;
}

double deviation_for(std::size_t inputs) { return 1 / std::sqrt(static_cast<double>(inputs + 1)); }

struct WeightDraw {
  Random random;

  Matrix matrix(std::size_t rows, std::size_t columns, double deviation) {
    Matrix result{rows, columns, Floats(rows * columns)};
    for (float& value : result.values) value = static_cast<float>(deviation * random.normal());
    return result;
  }
  Layer layer(std::size_t inputs, std::size_t outputs) {
    return {matrix(inputs, outputs, deviation_for(inputs)), matrix(1, outputs, 0)};
  }
  void scorer(std::size_t inputs, std::size_t symbols, std::size_t parameters, const TrainSettings& settings,
              Weights& weights) {
    const std::size_t width = settings.scorer_width;
    weights.scorer_features = layer(inputs, width);
    weights.scorer_symbols = matrix(symbols, width, deviation_for(4 * parameters));
    for (std::size_t i = 0; i < settings.scorer_layers; ++i) weights.scorer_hidden.push_back(layer(width, width));
    weights.scorer_output = matrix(2, width, 0.1 * deviation_for(width));
  }
};

}  // namespace

Weights initial_scorer(std::size_t inputs, const TrainSettings& settings) {
  Weights weights;
  WeightDraw{Random(settings.seed + 1)}.scorer(inputs, 0, 0, settings, weights);
  return weights;
}

Weights initial_weights(const Model& model, const TrainSettings& settings) {
  WeightDraw draw{Random(settings.seed + 1)};
  const std::size_t symbols = Symbols(*model.spec).count;
  // A decoder with no scorer after it has more to do, and more time for it.
  const bool is_alone = !model.search.use_scorer;
  const std::size_t context = settings.encoder_width != 0 ? settings.encoder_width : is_alone ? 128 : 64;
  const std::size_t state = settings.state_width != 0 ? settings.state_width : is_alone ? 96 : 32;

  Weights weights;
  for (std::size_t i = 0; i < settings.encoder_layers; ++i)
    weights.encoder.push_back(draw.layer(i == 0 ? model.encoding.problem_width() : context, context));
  weights.first_state = draw.layer(context, state);
  weights.context_gates = draw.layer(context, 3 * state);
  weights.symbol_gates = draw.matrix(symbols, 3 * state, 0.5);
  weights.recurrent_gates = draw.layer(state, 3 * state);
  weights.symbol_outputs = draw.matrix(symbols, state, deviation_for(state));
  weights.symbol_biases = draw.matrix(1, symbols, 0);
  if (model.search.use_scorer)
    draw.scorer(model.encoding.candidate_width(), symbols, model.spec->parameters.size(), settings, weights);
  return weights;
}

Weights inherited_weights(const Model& model, const Model& earlier, const TrainSettings& settings) {
  Weights weights = initial_weights(model, settings);
  const Weights& old = earlier.weights;
  const auto by_symbol = [old_rows = symbol_labels(earlier), new_rows = symbol_labels(model)](const Matrix& matrix) {
    return rearranged(matrix, old_rows, new_rows);
  };

  weights.encoder = old.encoder;
  weights.encoder.front().weights = rearranged(old.encoder.front().weights, input_labels(earlier), input_labels(model));
  weights.first_state = old.first_state;
  weights.context_gates = old.context_gates;
  weights.recurrent_gates = old.recurrent_gates;
  weights.symbol_gates = by_symbol(old.symbol_gates);
  weights.symbol_outputs = by_symbol(old.symbol_outputs);
  weights.symbol_biases.values = by_symbol({old.symbol_biases.columns, 1, old.symbol_biases.values}).values;
  if (!weights.has_scorer() || !old.has_scorer()) return weights;

  weights.scorer_symbols = by_symbol(old.scorer_symbols);
  weights.scorer_features = {rearranged(old.scorer_features.weights, feature_labels(earlier), feature_labels(model)),
                             old.scorer_features.bias};
  weights.scorer_hidden = old.scorer_hidden;
  weights.scorer_output = old.scorer_output;
  return weights;
}

}  // namespace foretune
