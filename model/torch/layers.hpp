// The network's equations in LibTorch. predictor/network/network.cpp has the same ones, and a test holds them together.
#pragma once

#include <torch/types.h>

#include "predictor/network/weights.hpp"

namespace foretune {

template <typename Items>
torch::Tensor tensor_of(const Items& items, at::IntArrayRef shape, const torch::Device& device = torch::kCPU) {
  using Item = std::remove_cv_t<typename Items::value_type>;
  return torch::from_blob(const_cast<Item*>(items.data()), shape, torch::dtype<Item>()).to(device);
}

/// One part's weights, one after another in the order of `for_each_matrix`. One tensor makes an optimiser's step cheap.
inline torch::Tensor flattened(const Weights& weights, Part part) {
  std::vector<float> all;
  for_each_matrix(weights, part, [&](const std::string&, const Matrix& matrix) {
    all.insert(all.end(), matrix.values.begin(), matrix.values.end());
  });
  return tensor_of(all, {std::ssize(all)}).clone();
}

class Layers {
 public:
  /// Views of `flat`, shaped like `shapes`.
  Layers(const Weights& shapes, Part part, const torch::Tensor& flat) : shapes_(shapes) {
    std::vector<std::int64_t> sizes;
    for_each_matrix(shapes, part,
                    [&](const std::string&, const Matrix& matrix) { sizes.push_back(std::ssize(matrix.values)); });
    const std::vector<torch::Tensor> pieces = flat.split_with_sizes(sizes);
    for_each_matrix(shapes, part, [&](const std::string&, const Matrix& matrix) {
      const torch::Tensor& piece = pieces[tensors_.size()];
      tensors_[&matrix] =
          piece.view({static_cast<std::int64_t>(matrix.rows), static_cast<std::int64_t>(matrix.columns)});
    });
  }

  torch::Tensor context(torch::Tensor tokens) const {
    for (const Layer& layer : shapes_.encoder) tokens = torch::silu(apply(layer, tokens));
    return tokens;
  }
  torch::Tensor first_state(const torch::Tensor& context) const { return apply(shapes_.first_state, context).tanh(); }
  torch::Tensor context_gates(const torch::Tensor& context) const { return apply(shapes_.context_gates, context); }

  torch::Tensor step(const torch::Tensor& state, const torch::Tensor& context_gates,
                     const torch::Tensor& symbols) const {
    const std::int64_t width = state.size(1);
    const auto input = (context_gates + of(shapes_.symbol_gates).index_select(0, symbols)).split(2 * width, 1);
    const auto recurrent = apply(shapes_.recurrent_gates, state).split(2 * width, 1);
    const auto gates = (input[0] + recurrent[0]).sigmoid().split(width, 1);
    return torch::lerp(torch::addcmul(input[1], gates[0], recurrent[1]).tanh(), state, gates[1]);
  }

  torch::Tensor logits(const torch::Tensor& states) const {
    return torch::addmm(of(shapes_.symbol_biases), states, of(shapes_.symbol_outputs).t());
  }

  /// A row of each for each candidate.
  torch::Tensor scores(const torch::Tensor& features, const torch::Tensor& symbol_counts) const {
    torch::Tensor x =
        torch::silu(torch::addmm(apply(shapes_.scorer_features, features), symbol_counts, of(shapes_.scorer_symbols)));
    for (const Layer& layer : shapes_.scorer_hidden) x = torch::silu(apply(layer, x));
    return x.mm(of(shapes_.scorer_output).t());
  }

 private:
  const torch::Tensor& of(const Matrix& matrix) const { return tensors_.at(&matrix); }
  torch::Tensor apply(const Layer& layer, const torch::Tensor& x) const {
    return torch::addmm(of(layer.bias), x, of(layer.weights));
  }

  const Weights& shapes_;
  std::map<const Matrix*, torch::Tensor> tensors_;
};

}  // namespace foretune
