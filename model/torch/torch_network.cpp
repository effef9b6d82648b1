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

  void add_gradient_to(Weights& gradient, Part part) const {
    std::vector<Tensor> parts;
    for_each_matrix(weights_, part, [&](const std::string&, const Matrix& matrix) {
      parts.push_back(matrix.rows > 0 ? of(matrix).grad() : Tensor());
    });
    auto next = parts.begin();
    for_each_matrix(gradient, part, [&](const std::string&, Matrix& matrix) {
      if (next->defined()) rows_of(matrix.values, matrix.rows).add_(next->cpu());
      ++next;
    });
  }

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
    Tensor x = features.size(1) > 0 ? apply(weights_.scorer_features, features) : of(weights_.scorer_features.bias);
    if (weights_.scorer_symbols.rows > 0) x = x.addmm(symbol_counts, of(weights_.scorer_symbols));
    x = at::silu(x);
    for (const Layer& layer : weights_.scorer_hidden) x = at::silu(apply(layer, x));
    return x.mm(of(weights_.scorer_output).t());
  }

 private:
  Tensor apply(const Layer& layer, const Tensor& x) const { return of(layer.bias).addmm(x, of(layer.weights)); }

  const Weights& weights_;
  std::map<const Matrix*, Tensor> tensors_;
};

// Candidates as dense rows.
struct ScorerRows {
  std::size_t symbol_count;
  std::size_t count = 0;
  std::vector<float> features = {};
  std::vector<float> symbol_counts = {};

  void add(const ScorerInputs& inputs, std::size_t candidate) {
    const float* own = inputs.own.data() + candidate * inputs.own_width();
    features.insert(features.end(), own, own + inputs.own_width());
    features.insert(features.end(), inputs.shared.begin(), inputs.shared.end());
    symbol_counts.resize((count + 1) * symbol_count);
    for (const std::uint32_t symbol : inputs.symbols_of(candidate)) {
      if (symbol != no_symbol) symbol_counts[count * symbol_count + symbol] = 1;
    }
    ++count;
  }
  Tensor scores(const Layers& layers) const {
    return layers.scores(rows_of(features, count), rows_of(symbol_counts, count));
  }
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
    ScorerRows rows{symbol_count_};
    for (std::size_t i = 0; i < inputs.count; ++i) rows.add(inputs, i);
    const Tensor scores = rows.scores(scorer_);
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

// `ScorerLoss::compare`, with a row for each example. What that takes as given is detached here. A target has a fourth
// number, which is 0 where it only fills up a row.
std::pair<Tensor, Tensor> scorer_losses(const Tensor& outputs, const Tensor& targets) {
  using Loss = ScorerLoss;
  const auto decayed = [](const Tensor& exponent) { return exponent.clamp_min(Loss::min_exponent).exp(); };
  const auto normalised = [](const Tensor& weights) { return weights.div(weights.sum(1, true)); };
  const Tensor scores = outputs.select(2, 0);
  const Tensor log_shares = targets.select(2, 0);
  const Tensor taught = targets.select(2, 1);
  const Tensor hoped = scores.detach().sub(scores.detach().amax(1, true));
  const Tensor importance =
      normalised(targets.select(2, 2).mul(decayed(log_shares.maximum(hoped).div(Loss::contender_range))));
  const Tensor errors = scores.sub(log_shares);
  const Tensor centred = errors.sub(importance.mul(errors).sum(1, true)).div(Loss::huber_delta);
  const Tensor slopes = centred.detach().clamp(-1, 1);

  const Tensor chances = normalised(targets.select(2, 3).mul(decayed(hoped.div(Loss::choice_temperature))));
  const Tensor own = errors.sub(chances.mul(errors).sum(1, true)).detach().abs().add(Loss::min_error);
  const Tensor log_ratio =
      taught.where(taught.gt(0), own).div(Network::usual_uncertainty).log().sub(outputs.select(2, 1));
  const Tensor ratio = log_ratio.sub(log_ratio.detach().sub(Loss::max_log_ratio).clamp_min(0)).exp();
  return {importance.mul(slopes).mul(centred.sub(slopes.div(2))).sum(),
          importance.mul(ratio.sub(1).sub(log_ratio)).sum().mul(Loss::uncertainty_weight)};
}

// The tensors are too small to gain from threads, and the result must not depend on the number of cores.
struct TrainingThread {
  TrainingThread() {
    thread_local const bool is_alone = (at::set_num_threads(1), true);
    at::globalContext().setFlushDenormal(is_alone);
  }
  ~TrainingThread() { at::globalContext().setFlushDenormal(false); }
};

}  // namespace

void require_torch_on_gpu() {
  if (::dlopen(FORETUNE_TORCH_LIBRARIES "/libtorch_cuda.so", RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw InputError("this LibTorch has no CUDA support; train on the CPU");
  if (!at::hasCUDA()) throw InputError("LibTorch finds no GPU; train on the CPU");
}

double add_decoder_gradient(const Weights& weights, const DecoderBatch& batch, bool on_gpu, Weights& gradient) {
  if (batch.depths.empty()) return 0;
  const TrainingThread thread;
  const at::Device device = on_gpu ? at::kCUDA : at::kCPU;
  const Layers layers(weights, Part::decoder, device);
  const Tensor loss = cross_entropy(layers, batch, device);
  loss.backward();
  layers.add_gradient_to(gradient, Part::decoder);
  return loss.item<double>();
}

double add_scorer_gradient(const Weights& weights, std::span<const ScorerExample> batch, Weights& gradient) {
  std::size_t longest = 0;
  for (const ScorerExample& example : batch) longest = std::max(longest, example.targets.size());
  ScorerRows rows{weights.scorer_symbols.rows};
  std::vector<float> targets;
  for (const ScorerExample& example : batch) {
    for (std::size_t i = 0; i < longest; ++i) {
      const std::size_t candidate = std::min(i, example.targets.size() - 1);
      const auto [log_share, uncertainty, weight] = example.targets[candidate];
      const float counts = i == candidate ? 1 : 0;
      rows.add(example.inputs, candidate);
      targets.insert(targets.end(), {log_share, uncertainty, counts * weight, counts});
    }
  }
  const TrainingThread thread;
  const Layers layers(weights, Part::scorer);
  const auto [score, uncertainty] = scorer_losses(rows.scores(layers).view({std::ssize(batch), -1, 2}),
                                                  rows_of(targets, 1).view({std::ssize(batch), -1, 4}));
  score.add(uncertainty).backward();
  layers.add_gradient_to(gradient, Part::scorer);
  return score.item<double>();
}

std::unique_ptr<Network> torch_network(const Weights& weights) {
  at::set_num_threads(1);
  return std::make_unique<TorchNetwork>(weights);
}

}  // namespace foretune
