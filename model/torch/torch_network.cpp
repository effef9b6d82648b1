#include "model/torch/torch_network.hpp"

// With this, a header that would declare all of LibTorch's thousands of operators is an error.
#define TORCH_ASSERT_ONLY_METHOD_OPERATORS
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/silu.h>
#include <c10/core/InferenceMode.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <map>

#include "foretune/error.hpp"

namespace foretune {
namespace {

using at::Tensor;

// Borrows the items' memory.
template <typename Items>
Tensor rows_of(const Items& items, std::size_t rows, at::Device device = at::kCPU) {
  using Item = std::remove_cv_t<typename Items::value_type>;
  const std::array shape = {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(items.size() / rows)};
  return at::from_blob(const_cast<Item*>(items.data()), shape, at::dtype<Item>()).to(device);
}

Tensor list_of(const std::vector<std::int64_t>& indices, at::Device device = at::kCPU) {
  return rows_of(indices, 1, device).view({-1});
}

// The network's equations. predictor/network/network.cpp has the same ones, and a test holds them together.
class Layers {
 public:
  Layers(const Weights& weights, Part part, at::Device device = at::kCPU) : weights_(weights) {
    for_each_matrix(weights, part, [&](const std::string&, const Matrix& matrix) {
      if (matrix.rows == 0) return;
      tensors_[&matrix] = rows_of(matrix.values, matrix.rows, device).requires_grad_();
    });
  }

  const Tensor& of(const Matrix& matrix) const { return tensors_.at(&matrix); }

  Tensor context(Tensor tokens) const {
    for (const Layer& layer : weights_.encoder) tokens = at::silu(apply(layer, tokens));
    return tokens;
  }
  Tensor first_state(const Tensor& context) const { return apply(weights_.first_state, context).tanh(); }
  Tensor context_gates(const Tensor& context) const { return apply(weights_.context_gates, context); }

  Tensor step(const Tensor& state, const Tensor& context_gates, const Tensor& symbols) const {
    const std::int64_t width = state.size(1);
    const auto input = context_gates.add(of(weights_.symbol_gates).index_select(0, symbols)).split(2 * width, 1);
    const auto recurrent = apply(weights_.recurrent_gates, state).split(2 * width, 1);
    const auto gates = input[0].add(recurrent[0]).sigmoid().split(width, 1);
    return input[1].addcmul(gates[0], recurrent[1]).tanh().lerp(state, gates[1]);
  }

  Tensor logits(const Tensor& states) const {
    return of(weights_.symbol_biases).addmm(states, of(weights_.symbol_outputs).t());
  }

  // A row of each for each candidate.
  Tensor scores(const Tensor& features, const Tensor& symbol_counts) const {
    Tensor x = symbol_counts.mm(of(weights_.scorer_symbols));
    x = at::silu(
        x.add(features.size(1) > 0 ? apply(weights_.scorer_features, features) : of(weights_.scorer_features.bias)));
    for (const Layer& layer : weights_.scorer_hidden) x = at::silu(apply(layer, x));
    return x.mm(of(weights_.scorer_output).t());
  }

 private:
  Tensor apply(const Layer& layer, const Tensor& x) const { return of(layer.bias).addmm(x, of(layer.weights)); }

  const Weights& weights_;
  std::map<const Matrix*, Tensor> tensors_;
};

class TorchNetwork final : public Network {
 public:
  explicit TorchNetwork(const Weights& weights)
      : decoder_(weights, Part::decoder),
        scorer_(weights, Part::scorer),
        symbol_count_(weights.symbol_biases.values.size()) {}

  void encode(std::span<const float> tokens) override {
    const c10::InferenceMode no_gradients;
    const Tensor context = decoder_.context(rows_of(tokens, 1));
    context_gates_ = decoder_.context_gates(context);
    states_ = decoder_.first_state(context);
  }

  void advance(std::span<const Step> steps) override {
    const c10::InferenceMode no_gradients;
    std::vector<std::int64_t> parents;
    std::vector<std::int64_t> symbols;
    for (const Step& step : steps) {
      parents.push_back(step.state);
      symbols.push_back(step.symbol);
    }
    states_ =
        at::cat({states_, decoder_.step(states_.index_select(0, list_of(parents)), context_gates_, list_of(symbols))});
  }

  void logits(std::span<const Step> steps, std::span<float> out) override {
    const c10::InferenceMode no_gradients;
    const std::uint32_t first = std::ranges::min(steps, {}, &Step::state).state;
    const Tensor all = decoder_.logits(states_.slice(0, first));
    const auto table = all.accessor<float, 2>();
    for (std::size_t i = 0; i < steps.size(); ++i) out[i] = table[steps[i].state - first][steps[i].symbol];
  }

  void score(const ScorerInputs& inputs, std::span<Opinion> out) override {
    const c10::InferenceMode no_gradients;
    std::vector<float> features;
    std::vector<float> symbol_counts(inputs.count * symbol_count_);
    for (std::size_t i = 0; i < inputs.count; ++i) {
      std::copy_n(inputs.own.data() + i * inputs.own_width(), inputs.own_width(), std::back_inserter(features));
      std::ranges::copy(inputs.shared, std::back_inserter(features));
      for (const std::uint32_t symbol : inputs.symbols_of(i)) {
        if (symbol != no_symbol) symbol_counts[i * symbol_count_ + symbol] = 1;
      }
    }
    const Tensor scores = scorer_.scores(rows_of(features, inputs.count), rows_of(symbol_counts, inputs.count));
    const auto table = scores.accessor<float, 2>();
    for (std::int64_t i = 0; i < std::ssize(out); ++i) out[i] = {table[i][0], table[i][1]};
  }

 private:
  Layers decoder_;
  Layers scorer_;
  std::size_t symbol_count_;
  Tensor context_gates_;
  Tensor states_;
};

Tensor cross_entropy(const Layers& layers, const DecoderBatch& batch, at::Device device) {
  const auto list = [&](const std::vector<std::int64_t>& indices) { return list_of(indices, device); };
  const Tensor context = layers.context(rows_of(batch.tokens, batch.size, device));
  const Tensor gates = layers.context_gates(context);
  std::vector<Tensor> states = {layers.first_state(context).index_select(0, list(batch.depths[0].parents))};
  for (const DecoderBatch::Depth& depth : std::span(batch.depths).subspan(1)) {
    states.push_back(layers.step(states.back().index_select(0, list(depth.parents)),
                                 gates.index_select(0, list(depth.problems)), list(depth.symbols)));
  }
  const Tensor logits = layers.logits(at::cat(states));
  const auto count = static_cast<std::size_t>(logits.size(0));
  const Tensor log_probabilities = logits.add(rows_of(batch.mask, count, device)).log_softmax(1);
  return log_probabilities.mul(rows_of(batch.targets, count, device)).sum().div(-static_cast<double>(batch.size));
}

}  // namespace

void require_torch_on_gpu() {
  if (::dlopen(FORETUNE_TORCH_LIBRARIES "/libtorch_cuda.so", RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw InputError("this LibTorch has no CUDA support; train on the CPU");
  if (!at::hasCUDA()) throw InputError("LibTorch finds no GPU; train on the CPU");
}

double add_decoder_gradient(const Weights& weights, const DecoderBatch& batch, bool on_gpu, Weights& gradient) {
  if (batch.depths.empty()) return 0;
  // The tensors are too small to gain from threads, and the result must not depend on the number of cores.
  thread_local const bool is_alone = (at::set_num_threads(1), true);
  at::globalContext().setFlushDenormal(is_alone);
  const at::Device device = on_gpu ? at::kCUDA : at::kCPU;
  const Layers layers(weights, Part::decoder, device);
  const Tensor loss = cross_entropy(layers, batch, device);
  loss.backward();

  std::vector<Tensor> parts;
  for_each_matrix(weights, Part::decoder,
                  [&](const std::string&, const Matrix& matrix) { parts.push_back(layers.of(matrix).grad()); });
  auto part = parts.begin();
  for_each_matrix(gradient, Part::decoder, [&](const std::string&, Matrix& matrix) {
    if (part->defined()) rows_of(matrix.values, matrix.rows).add_(part->cpu());
    ++part;
  });
  at::globalContext().setFlushDenormal(false);
  return loss.item<double>();
}

std::unique_ptr<Network> torch_network(const Weights& weights) {
  at::set_num_threads(1);
  return std::make_unique<TorchNetwork>(weights);
}

}  // namespace foretune
