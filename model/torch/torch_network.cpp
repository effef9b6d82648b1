#include "model/torch/torch_network.hpp"

#include <ATen/Parallel.h>

#include "model/torch/layers.hpp"

namespace foretune {
namespace {

class TorchNetwork final : public Network {
 public:
  explicit TorchNetwork(const Weights& weights)
      : layers_(weights, Part::decoder, flattened(weights, Part::decoder)),
        scorer_(weights, Part::scorer, flattened(weights, Part::scorer)),
        symbol_count_(std::ssize(weights.symbol_biases.values)) {}

  void encode(std::span<const float> tokens) override {
    const c10::InferenceMode no_gradients;
    context_ = layers_.context(tensor_of(tokens, {1, std::ssize(tokens)}));
    context_gates_ = layers_.context_gates(context_);
    states_ = layers_.first_state(context_);
  }

  void advance(std::span<const Step> steps) override {
    const c10::InferenceMode no_gradients;
    const torch::Tensor parents = states_.index_select(0, column(steps, &Step::state));
    states_ = torch::cat({states_, layers_.step(parents, context_gates_, column(steps, &Step::symbol))});
  }

  void logits(std::span<const Step> steps, std::span<float> out) override {
    const c10::InferenceMode no_gradients;
    std::uint32_t first = steps.front().state;
    for (const Step& step : steps) first = std::min(first, step.state);
    const torch::Tensor all = layers_.logits(states_.slice(0, first));
    const auto table = all.accessor<float, 2>();
    for (std::size_t i = 0; i < steps.size(); ++i) out[i] = table[steps[i].state - first][steps[i].symbol];
  }

  void score(std::span<const float> features, std::span<const std::uint32_t> symbols, std::span<Opinion> out) override {
    const c10::InferenceMode no_gradients;
    const std::int64_t count = std::ssize(out);
    std::vector<float> symbol_counts(count * symbol_count_);
    for (std::int64_t i = 0; i < std::ssize(symbols); ++i) {
      if (symbols[i] != no_symbol) symbol_counts[i * count / std::ssize(symbols) * symbol_count_ + symbols[i]] = 1;
    }
    const torch::Tensor scores = scorer_.scores(tensor_of(features, {count, std::ssize(features) / count}),
                                                tensor_of(symbol_counts, {count, symbol_count_}));
    const auto table = scores.accessor<float, 2>();
    for (std::int64_t i = 0; i < count; ++i) out[i] = {table[i][0], table[i][1]};
  }

 private:
  static torch::Tensor column(std::span<const Step> steps, std::uint32_t Step::*member) {
    torch::Tensor indices = torch::empty({std::ssize(steps)}, torch::kLong);
    std::transform(steps.begin(), steps.end(), indices.data_ptr<std::int64_t>(), std::mem_fn(member));
    return indices;
  }

  Layers layers_;
  Layers scorer_;
  std::int64_t symbol_count_;
  torch::Tensor context_;
  torch::Tensor context_gates_;
  torch::Tensor states_;
};

}  // namespace

std::unique_ptr<Network> torch_network(const Weights& weights) {
  at::set_num_threads(1);
  return std::make_unique<TorchNetwork>(weights);
}

}  // namespace foretune
