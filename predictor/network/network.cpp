#include "predictor/network/network.hpp"

#include <algorithm>

namespace foretune {
namespace {

float* at_least(Floats& buffer, std::size_t count) {
  if (buffer.size() < count) buffer.resize(2 * count);
  return buffer.data();
}

}  // namespace

void NativeNetwork::use(const Weights& weights, const VectorCode& code) {
  weights_ = &weights;
  code_ = &code;
}

void NativeNetwork::apply(const Layer& layer, const float* x, std::size_t rows, Floats& y) const {
  float* out = at_least(y, rows * layer.outputs());
  for (std::size_t row = 0; row < rows; ++row)
    std::copy_n(layer.bias.row(0), layer.outputs(), out + row * layer.outputs());
  code_->multiply_add(x, rows, layer.inputs(), layer.weights.row(0), layer.outputs(), out);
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

void NativeNetwork::score(std::span<const float> features, std::span<const std::uint32_t> symbols,
                          std::span<Opinion> out) {
  const std::size_t count = out.size();
  const std::size_t parameters = symbols.size() / count;
  std::size_t width = weights_->scorer_features.outputs();
  apply(weights_->scorer_features, features.data(), count, input_);
  float* first = input_.data();
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::uint32_t symbol : symbols.subspan(i * parameters, parameters)) {
      if (symbol != no_symbol) code_->add(weights_->scorer_symbols.row(symbol), width, first + i * width);
    }
  }
  code_->silu(first, count * width);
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
