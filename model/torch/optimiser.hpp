// Muon (Jordan and others, 2024) for the matrices between layers, and AdamW for the rest. Muon steps along the
// orthogonal factor of a matrix's momentum, so directions that few problems need are learnt as fast as common ones.
#pragma once

#include <torch/utils.h>
#include "model/torch/layers.hpp"

namespace foretune {

class Optimiser {
 public:
  /// `flat` holds `weights` as `flattened` lays them out. They decay towards zero, or towards where they start.
  Optimiser(const Weights& weights, Part part, torch::Tensor flat, bool keeps_to_start)
      : flat_(std::move(flat)),
        home_(keeps_to_start ? flat_.detach().clone() : torch::zeros_like(flat_)),
        mean_(torch::zeros_like(flat_)),
        square_(torch::zeros_like(flat_)) {
    std::int64_t start = 0;
    for_each_matrix(weights, part, [&](const std::string& name, const Matrix& matrix) {
      if ((name.ends_with(".weights") || name == "scorer_symbols") && matrix.rows > 1)
        dense_.push_back({start, static_cast<std::int64_t>(matrix.rows), static_cast<std::int64_t>(matrix.columns)});
      start += std::ssize(matrix.values);
    });
  }

  void step(double rate, double decay) {
    const torch::NoGradGuard no_gradients;
    const torch::Tensor gradient = flat_.grad() * (max_gradient_norm / flat_.grad().norm()).clamp_max(1);
    ++steps_;
    mean_.lerp_(gradient, 1 - mean_memory);
    square_.lerp_(gradient.square(), 1 - square_memory);
    torch::Tensor update = mean_ / (square_.sqrt() + 1e-8) *
                           (std::sqrt(1 - std::pow(square_memory, steps_)) / (1 - std::pow(mean_memory, steps_)));
    const torch::Tensor ahead = gradient.lerp(mean_, mean_memory);
    for (const auto& [start, rows, columns] : dense_) {
      const auto part = [start = start, rows = rows, columns = columns](const torch::Tensor& all) {
        return all.slice(0, start, start + rows * columns).view({rows, columns});
      };
      // The factor gives the step about the size of AdamW's.
      part(update).copy_(orthogonal(part(ahead)) * (0.25 * std::sqrt(std::max(rows, columns))));
    }
    flat_.lerp_(home_, rate * decay).sub_(update, rate);
    flat_.mutable_grad().reset();
  }

 private:
  static constexpr double max_gradient_norm = 2;
  static constexpr double mean_memory = 0.9;
  static constexpr double square_memory = 0.99;

  struct Dense {
    std::int64_t start, rows, columns;
  };

  // Newton-Schulz iterations, which bring all singular values near 1.
  static torch::Tensor orthogonal(const torch::Tensor& matrix) {
    if (matrix.size(0) > matrix.size(1)) return orthogonal(matrix.t()).t();
    torch::Tensor x = matrix / (matrix.norm() + 1e-12);
    for (int i = 0; i < 5; ++i) {
      const torch::Tensor gram = x.mm(x.t());
      x = torch::addmm(x, torch::addmm(gram, gram, gram, -4.7750, 2.0315), x, 3.4445);
    }
    return x;
  }

  torch::Tensor flat_;
  torch::Tensor home_;
  torch::Tensor mean_;
  torch::Tensor square_;
  std::vector<Dense> dense_;
  double steps_ = 0;
};

}  // namespace foretune
