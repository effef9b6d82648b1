#include "predictor/network/network.hpp"

#include <algorithm>

namespace foretune {

void ScorerInputs::select(const ScorerInputs& all, std::span<const std::uint32_t> positions) {
  const std::size_t features = all.own_width();
  const std::size_t parameters = all.symbol_width();
  shared = all.shared;
  count = positions.size();
  own.resize(count * features);
  symbols.resize(count * parameters);
  for (std::size_t i = 0; i < count; ++i) {
    std::copy_n(all.own.data() + positions[i] * features, features, own.data() + i * features);
    std::copy_n(all.symbols.data() + positions[i] * parameters, parameters, symbols.data() + i * parameters);
  }
}

float* at_least(Floats& buffer, std::size_t count) {
  if (buffer.size() < count) buffer.resize(2 * count);
  return buffer.data();
}

void apply_layer(const Layer& layer, const float* x, std::size_t rows, const VectorCode& code, float* y) {
  code.fill_rows(layer.bias.row(0), layer.outputs(), rows, y);
  code.multiply_add({x, rows, layer.inputs()}, layer.weights.row(0), layer.outputs(), y);
}

void first_scorer_layer(const Weights& weights, const ScorerInputs& inputs, const VectorCode& code, float* base,
                        float* sums) {
  const Layer& layer = weights.scorer_features;
  const std::size_t width = layer.outputs();
  const std::size_t own_width = inputs.own_width();
  const std::size_t symbol_width = inputs.symbol_width();
  code.fill_rows(layer.bias.row(0), width, 1, base);
  code.multiply_add({inputs.shared.data(), 1, inputs.shared.size()}, layer.weights.row(own_width), width, base);
  code.fill_rows(base, width, inputs.count, sums);
  code.multiply_add({inputs.own.data(), inputs.count, own_width}, layer.weights.row(0), width, sums);
  for (std::size_t i = 0; i < inputs.count; ++i) {
    code.add_rows(weights.scorer_symbols.row(0), {inputs.symbols.data() + i * symbol_width, symbol_width}, width,
                  sums + i * width);
  }
}

void NativeNetwork::use(const Weights& weights, const VectorCode& code) {
  weights_ = &weights;
  code_ = &code;
}

void NativeNetwork::apply(const Layer& layer, const float* x, std::size_t rows, Floats& y) const {
  apply_layer(layer, x, rows, *code_, at_least(y, rows * layer.outputs()));
}

void NativeNetwork::encode(std::span<const float> tokens) {
  const float* x = tokens.data();
  for (const Layer& layer : weights_->encoder) {
    apply(layer, x, 1, output_);
    code_->silu(output_.data(), layer.outputs());
    context_.swap(output_);
    x = context_.data();
  }
  apply(weights_->context_gates, x, 1, context_gates_);
  apply(weights_->first_state, x, 1, states_);
  code_->tanh(states_.data(), weights_->first_state.outputs());
  state_count_ = 1;
}

void NativeNetwork::advance(std::span<const Step> steps) {
  const std::size_t width = weights_->first_state.outputs();
  float* states = at_least(states_, (state_count_ + steps.size()) * width);
  // Siblings share the product of their parent's state with the recurrent weights, which is most of the work.
  float* parent_states = at_least(input_, steps.size() * width);
  parents_.clear();
  for (const Step& step : steps) {
    if (std::find(parents_.begin(), parents_.end(), step.state) != parents_.end()) continue;
    std::copy_n(states + step.state * width, width, parent_states + parents_.size() * width);
    parents_.push_back(step.state);
  }
  apply(weights_->recurrent_gates, parent_states, parents_.size(), output_);
  for (const Step& step : steps) {
    const auto parent =
        static_cast<std::size_t>(std::find(parents_.begin(), parents_.end(), step.state) - parents_.begin());
    code_->gru(context_gates_.data(), weights_->symbol_gates.row(step.symbol), output_.data() + parent * 3 * width,
               states + step.state * width, width, states + state_count_++ * width);
  }
}

void NativeNetwork::logits(std::span<const Step> steps, std::span<float> out) {
  const std::size_t width = weights_->first_state.outputs();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    out[i] = weights_->symbol_biases.values[steps[i].symbol] +
             code_->dot(states_.data() + steps[i].state * width, weights_->symbol_outputs.row(steps[i].symbol), width);
  }
}

void NativeNetwork::score(const ScorerInputs& inputs, std::span<Opinion> out) {
  const std::size_t count = inputs.count;
  std::size_t width = weights_->scorer_features.outputs();
  first_scorer_layer(*weights_, inputs, *code_, at_least(output_, width), at_least(input_, count * width));
  code_->silu(input_.data(), count * width);
  for (const Layer& layer : weights_->scorer_hidden) {
    apply(layer, input_.data(), count, output_);
    width = layer.outputs();
    code_->silu(output_.data(), count * width);
    input_.swap(output_);
  }
  const auto output = [&](std::size_t i, std::size_t row) {
    return code_->dot(input_.data() + i * width, weights_->scorer_output.row(row), width);
  };
  for (std::size_t i = 0; i < count; ++i) out[i] = {output(i, 0), output(i, 1)};
}

}  // namespace foretune
