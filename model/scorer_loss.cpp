#include "model/scorer_loss.hpp"

#include <algorithm>
#include <cmath>

#include "model/matrices.hpp"

namespace foretune {
namespace {

// Stops short of the denormal numbers, which are slow.
float decayed(float exponent) { return std::exp(std::max(exponent, ScorerLoss::min_exponent)); }

float* zeroed(Floats& buffer, std::size_t count) {
  std::fill_n(at_least(buffer, count), count, 0.0F);
  return buffer.data();
}

}  // namespace

void ScorerLoss::use(const Weights& weights) {
  weights_ = &weights;
  activations_.resize(weights.scorer_hidden.size() + 1);
  slopes_.resize(activations_.size());
  transposed_.clear();
  for (const Layer& layer : weights.scorer_hidden)
    copy_into(layer.weights.view().transposed(), transposed_.emplace_back(zeros(layer.outputs(), layer.inputs())));
}

ScorerLoss::Parts ScorerLoss::forward(const ScorerExample& example) {
  const std::size_t count = example.inputs.count;
  std::size_t width = weights_->scorer_features.outputs();
  float* x = at_least(activations_[0], count * width);
  first_scorer_layer(*weights_, example.inputs, code_, at_least(by_sums_, width), x);
  code_.silu_with_slope(x, count * width, at_least(slopes_[0], count * width));
  for (std::size_t i = 0; i < weights_->scorer_hidden.size(); ++i) {
    width = weights_->scorer_hidden[i].outputs();
    apply_layer(weights_->scorer_hidden[i], x, count, code_, at_least(activations_[i + 1], count * width));
    x = activations_[i + 1].data();
    code_.silu_with_slope(x, count * width, at_least(slopes_[i + 1], count * width));
  }
  opinions_.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    opinions_[i] = {code_.dot(x + i * width, weights_->scorer_output.row(0), width),
                    code_.dot(x + i * width, weights_->scorer_output.row(1), width)};
  }
  return compare(example.targets);
}

ScorerLoss::Parts ScorerLoss::compare(const std::vector<ScorerExample::Target>& targets) {
  const std::size_t count = targets.size();
  const auto error_of = [&](std::size_t i) { return opinions_[i].score - targets[i].log_share; };
  const float best_score = std::ranges::max(opinions_, {}, &Network::Opinion::score).score;
  importance_.resize(count);
  float total = 0;
  float offset = 0;
  float chances = 0;
  float favoured_offset = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const float hoped = opinions_[i].score - best_score;
    importance_[i] = targets[i].weight * decayed(std::max(targets[i].log_share, hoped) / contender_range);
    total += importance_[i];
    offset += importance_[i] * error_of(i);
    const float chance = decayed(hoped / choice_temperature);
    chances += chance;
    favoured_offset += chance * error_of(i);
  }
  offset /= total;
  favoured_offset /= chances;

  Parts loss;
  by_outputs_.resize(2 * count);
  float by_offset = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const float importance = importance_[i] /= total;
    const float error = (error_of(i) - offset) / huber_delta;
    const float slope = std::clamp(error, -1.0F, 1.0F);
    loss.score += importance * slope * (error - slope / 2);
    by_offset += by_outputs_[2 * i] = importance * slope / huber_delta;

    // Where no teacher has given the uncertainty, it is the scorer's own error against the candidates that it favours.
    const float size =
        targets[i].uncertainty > 0 ? targets[i].uncertainty : std::abs(error_of(i) - favoured_offset) + min_error;
    const float log_ratio = std::log(size / Network::usual_uncertainty) - opinions_[i].log_uncertainty;
    const float ratio = std::exp(std::min(log_ratio, max_log_ratio));
    loss.uncertainty += importance * uncertainty_weight * (ratio - 1 - log_ratio);
    by_outputs_[2 * i + 1] = importance * uncertainty_weight * (1 - ratio);
  }
  for (std::size_t i = 0; i < count; ++i) by_outputs_[2 * i] -= importance_[i] * by_offset;
  return loss;
}

void ScorerLoss::backward(const ScorerExample& example, Weights& gradient) {
  const ScorerInputs& inputs = example.inputs;
  const std::size_t count = inputs.count;
  std::size_t width = weights_->scorer_output.columns;
  const MatrixView by_outputs{by_outputs_.data(), count, 2};
  code_.multiply_add(by_outputs.transposed(), activations_.back().data(), width, gradient.scorer_output.row(0));
  code_.multiply_add(by_outputs, weights_->scorer_output.row(0), width, zeroed(by_sums_, count * width));

  const float one = 1;
  const MatrixView ones{&one, 1, count, 0, 0};
  for (std::size_t i = weights_->scorer_hidden.size(); i-- > 0;) {
    Layer& layer = gradient.scorer_hidden[i];
    code_.multiply(slopes_[i + 1].data(), count * width, by_sums_.data());
    code_.multiply_add(ones, by_sums_.data(), width, layer.bias.row(0));
    code_.multiply_add(MatrixView{activations_[i].data(), count, layer.inputs()}.transposed(), by_sums_.data(), width,
                       layer.weights.row(0));
    code_.multiply_add({by_sums_.data(), count, width}, transposed_[i].row(0), layer.inputs(),
                       zeroed(by_earlier_, count * layer.inputs()));
    by_sums_.swap(by_earlier_);
    width = layer.inputs();
  }

  Layer& first = gradient.scorer_features;
  code_.multiply(slopes_[0].data(), count * width, by_sums_.data());
  code_.multiply_add(MatrixView{inputs.own.data(), count, inputs.own_width()}.transposed(), by_sums_.data(), width,
                     first.weights.row(0));
  float* by_base = zeroed(by_earlier_, width);
  code_.multiply_add(ones, by_sums_.data(), width, by_base);
  code_.add(by_base, width, first.bias.row(0));
  code_.multiply_add({inputs.shared.data(), inputs.shared.size(), 1}, by_base, width,
                     first.weights.row(inputs.own_width()));
  const std::size_t symbol_width = inputs.symbol_width();
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::uint32_t symbol : std::span(inputs.symbols).subspan(i * symbol_width, symbol_width)) {
      if (symbol == no_symbol) break;
      code_.add(by_sums_.data() + i * width, width, gradient.scorer_symbols.row(symbol));
    }
  }
}

}  // namespace foretune
