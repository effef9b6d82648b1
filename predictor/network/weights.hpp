// The trained network. docs/model.md gives the equations.
#pragma once

#include <cstddef>
#include <vector>

#include "predictor/network/vector_code.hpp"
#include "predictor/spec/problem.hpp"

namespace foretune {

struct Matrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  Floats values;

  const float* row(std::size_t index) const { return values.data() + index * columns; }
  float* row(std::size_t index) { return values.data() + index * columns; }
  MatrixView view() const { return {values.data(), rows, columns}; }
};

/// y = x * weights + bias. `weights` has a row for each input, and `bias` is one row.
struct Layer {
  Matrix weights;
  Matrix bias;

  std::size_t inputs() const { return weights.rows; }
  std::size_t outputs() const { return weights.columns; }
};

/// A symbol is one value of one parameter. They are numbered in the spec's order.
struct Symbols {
  explicit Symbols(const Spec& spec) {
    for (const Parameter& parameter : spec.parameters) {
      first.push_back(count);
      count += parameter.values.size();
    }
  }

  std::vector<std::size_t> first;
  std::size_t count = 0;
};

/// Whether the decoder takes a step for this value. It skips a parameter that does not apply or has only one value.
inline bool is_decoded(const Parameter& parameter, std::uint16_t value) {
  return value != absent && parameter.values.size() > 1;
}

inline std::uint32_t symbol_of(const Spec& spec, const Symbols& symbols, std::size_t level, std::uint16_t value) {
  return is_decoded(spec.parameters[level], value) ? static_cast<std::uint32_t>(symbols.first[level] + value)
                                                   : no_symbol;
}

struct Weights {
  /// Dense layers, each followed by SiLU, from the tokens to the context.
  std::vector<Layer> encoder;

  /// From the context: the GRU's first state (before tanh), and its share of the three gates at every step.
  Layer first_state;
  Layer context_gates;
  Matrix symbol_gates;
  Layer recurrent_gates;
  /// A row and a bias for each symbol, which give its logit from the state.
  Matrix symbol_outputs;
  Matrix symbol_biases;

  /// The scorer's first layer adds up these two, and is followed by SiLU. All empty if there is no scorer.
  Layer scorer_features;
  Matrix scorer_symbols;
  std::vector<Layer> scorer_hidden;
  /// Two rows. One gives the logarithm of the share of optimum, up to a constant, and the other that of its
  /// uncertainty.
  Matrix scorer_output;

  bool has_scorer() const { return scorer_output.rows > 0; }
};

/// Calls `visit(name, matrix)` for each matrix of `weights`, which may be const.
template <typename AnyWeights, typename Visit>
void for_each_matrix(AnyWeights& weights, Visit visit) {
  const auto layer = [&](const std::string& name, auto& dense) {
    visit(name + ".weights", dense.weights);
    visit(name + ".bias", dense.bias);
  };
  for (std::size_t i = 0; i < weights.encoder.size(); ++i) layer("encoder_" + std::to_string(i), weights.encoder[i]);
  layer("first_state", weights.first_state);
  layer("context_gates", weights.context_gates);
  visit("symbol_gates", weights.symbol_gates);
  layer("recurrent_gates", weights.recurrent_gates);
  visit("symbol_outputs", weights.symbol_outputs);
  visit("symbol_biases", weights.symbol_biases);
  layer("scorer_features", weights.scorer_features);
  visit("scorer_symbols", weights.scorer_symbols);
  for (std::size_t i = 0; i < weights.scorer_hidden.size(); ++i)
    layer("scorer_hidden_" + std::to_string(i), weights.scorer_hidden[i]);
  visit("scorer_output", weights.scorer_output);
}

/// The two share no weights. The encoder belongs to the decoder.
enum class Part : std::uint8_t { decoder, scorer };

template <typename AnyWeights, typename Visit>
void for_each_matrix(AnyWeights& weights, Part part, Visit visit) {
  for_each_matrix(weights, [&](const std::string& name, auto& matrix) {
    if (name.starts_with("scorer") == (part == Part::scorer)) visit(name, matrix);
  });
}

}  // namespace foretune
