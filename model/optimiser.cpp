#include "model/optimiser.hpp"

#include <algorithm>
#include <cmath>

#include "model/matrices.hpp"

namespace foretune {
namespace {

constexpr float max_gradient_norm = 2;
constexpr float mean_memory = 0.9F;
constexpr float square_memory = 0.99F;
// Of the orthogonalisation, which is much of a scorer's step. More train it no better.
constexpr int scorer_iterations = 3;
constexpr int decoder_iterations = 5;
// Keeps what decays for ever, such as the momentum of a value that never occurs, from becoming a slow denormal number.
constexpr float tiny = 1e-15F;

}  // namespace

Optimiser::Optimiser(Weights& weights, Part part, bool keeps_to_start, Matrix whitening)
    : gradient_(zeros_like(weights)),
      whitening_(std::move(whitening)),
      iterations_(part == Part::scorer ? scorer_iterations : decoder_iterations) {
  const std::vector<Matrix*> gradients = matrices_of(gradient_, part);
  for_each_matrix(weights, part, [&](const std::string& name, Matrix& matrix) {
    const Floats zero(matrix.values.size());
    const bool is_dense = (name.ends_with(".weights") || name == "scorer_symbols") && matrix.rows > 1;
    const bool is_whitened = &matrix == &weights.scorer_features.weights && whitening_.rows > 0;
    blocks_.push_back(
        {&matrix, gradients[blocks_.size()], is_dense, is_whitened, keeps_to_start ? matrix.values : zero, zero, zero});
  });
}

void Optimiser::turn_into_update(Block& block, float gradient_scale) const {
  Matrix& update = *block.gradient;
  float* const values = update.values.data();
  float* const mean = block.mean.data();
  const std::size_t count = update.values.size();
  for (std::size_t i = 0; i < count; ++i) {
    values[i] *= gradient_scale;
    mean[i] += (1 - mean_memory) * (values[i] + tiny - mean[i]);
  }
  if (!block.is_dense) {
    const auto correction =
        static_cast<float>(std::sqrt(1 - std::pow(square_memory, steps_)) / (1 - std::pow(mean_memory, steps_)));
    for (std::size_t i = 0; i < count; ++i) {
      block.square[i] += (1 - square_memory) * (values[i] * values[i] + tiny * tiny - block.square[i]);
      values[i] = correction * mean[i] / (std::sqrt(block.square[i]) + 1e-8F);
    }
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const float ahead = values[i] + mean_memory * (mean[i] - values[i]);
    values[i] = std::abs(ahead) > 1000 * tiny ? ahead : 0;
  }
  orthogonalise(update, iterations_);
  // This gives the step about the size of AdamW's.
  const float size = 0.25F * std::sqrt(static_cast<float>(std::max(update.rows, update.columns)));
  for (std::size_t i = 0; i < count; ++i) values[i] *= size;
}

void Optimiser::step(double rate, double decay) {
  ++steps_;
  float squares = 0;
  for (const Block& block : blocks_) {
    for (const float value : block.gradient->values) squares += value * value;
  }
  const float gradient_scale = std::min(max_gradient_norm / (std::sqrt(squares) + tiny), 1.0F);
  const auto length = static_cast<float>(rate);
  const auto pull = static_cast<float>(rate * decay);
  for (Block& block : blocks_) {
    Matrix& update = *block.gradient;
    if (block.is_whitened) update = product(whitening_.view().transposed(), update);
    turn_into_update(block, gradient_scale);
    if (block.is_whitened) update = product(whitening_.view(), update);
    float* const weights = block.weights->values.data();
    for (std::size_t i = 0; i < update.values.size(); ++i)
      weights[i] += pull * (block.home[i] - weights[i]) - length * update.values[i];
    std::ranges::fill(update.values, 0);
  }
}

}  // namespace foretune
