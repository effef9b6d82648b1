#include "model/torch/fit.hpp"

#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <torch/optim/adamw.h>

#include <numbers>

#include "foretune/error.hpp"
#include "model/torch/layers.hpp"

namespace foretune {
namespace {

constexpr double warm_up_fraction = 0.03;
constexpr double max_gradient_norm = 2;
constexpr std::size_t steps_per_report = 100;
// The regression is exact about candidates within this much of the best, in log share, and lenient about the rest.
constexpr double contender_range = 0.4;
constexpr double huber_delta = 0.05;

torch::Device training_device(const TrainSettings& settings) {
  if (!settings.on_gpu) return torch::kCPU;
  if (::dlopen(FORETUNE_TORCH_LIBRARIES "/libtorch_cuda.so", RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw InputError("this LibTorch has no CUDA support; train on the CPU");
  if (!torch::hasCUDA()) throw InputError("LibTorch finds no GPU; train on the CPU");
  return torch::kCUDA;
}

class Losses {
 public:
  Losses(const Layers& layers, const Batch& batch, const torch::Device& device)
      : layers_(layers), batch_(batch), device_(device), context_(layers.context(rows(batch.tokens, batch.size))) {}

  // The cross-entropy of whole configurations, with the mask applied at every step.
  torch::Tensor decoder() const {
    if (batch_.depths.empty()) return context_.sum() * 0;
    const torch::Tensor gates = layers_.context_gates(context_);
    std::vector<torch::Tensor> states = {layers_.first_state(context_).index_select(0, list(batch_.depths[0].parents))};
    for (const Batch::Depth& depth : std::span(batch_.depths).subspan(1)) {
      states.push_back(layers_.step(states.back().index_select(0, list(depth.parents)),
                                    gates.index_select(0, list(depth.problems)), list(depth.symbols)));
    }
    const torch::Tensor logits = layers_.logits(torch::cat(states));
    const auto count = static_cast<std::size_t>(logits.size(0));
    const torch::Tensor log_probabilities = (logits + rows(batch_.mask, count)).log_softmax(1);
    return -(log_probabilities * rows(batch_.targets, count)).sum() / static_cast<double>(batch_.size);
  }

  // A listwise term ranks the contenders. A regression, up to a constant for each problem, orders the rest.
  torch::Tensor scorer(const TrainSettings& settings) const {
    const std::size_t count = batch_.size * batch_.candidates;
    const torch::Tensor scores =
        layers_.scores(context_, rows(batch_.features, count), rows(batch_.symbol_counts, count));
    const torch::Tensor log_shares = rows(batch_.log_shares, batch_.size);
    const torch::Tensor absence = rows(batch_.presence, batch_.size).log().clamp_min(-1e4);
    const torch::Tensor ideal = (log_shares / settings.scorer_temperature + absence).softmax(1);
    const torch::Tensor listwise = -(ideal * (scores / settings.scorer_temperature + absence).log_softmax(1)).sum();

    const torch::Tensor weights = (log_shares / contender_range + absence).softmax(1);
    const torch::Tensor errors = scores - log_shares;
    const torch::Tensor centred = errors - (weights * errors).sum(1, true);
    const torch::Tensor regression =
        (weights * torch::smooth_l1_loss(centred, torch::zeros_like(weights), at::Reduction::None, huber_delta)).sum();
    return (listwise + settings.regression_weight * regression) / static_cast<double>(batch_.size);
  }

 private:
  torch::Tensor rows(const std::vector<float>& values, std::size_t count) const {
    return tensor_of(values, {static_cast<std::int64_t>(count), static_cast<std::int64_t>(values.size() / count)},
                     device_);
  }
  torch::Tensor list(const std::vector<std::int64_t>& indices) const {
    return tensor_of(indices, {std::ssize(indices)}, device_);
  }

  const Layers& layers_;
  const Batch& batch_;
  torch::Device device_;
  torch::Tensor context_;
};

double rate_factor(double done) {
  return std::min(done / warm_up_fraction, 1.0) * (0.505 + 0.495 * std::cos(std::numbers::pi * done));
}

}  // namespace

void fit(Weights& weights, Batches& batches, const TrainSettings& settings, const FitProgress& progress) {
  // The tensors are too small to gain from threads, and the result must not depend on the number of cores.
  at::set_num_threads(1);
  at::globalContext().setFlushDenormal(true);
  const torch::Device device = training_device(settings);
  const torch::Tensor flat = flattened(weights).to(device).requires_grad_();
  torch::optim::AdamW optimiser(std::vector{flat},
                                torch::optim::AdamWOptions().betas({0.9, 0.99}).weight_decay(settings.weight_decay));

  torch::Tensor recent = torch::zeros({}, device);
  for (std::size_t step = 1; step <= settings.steps; ++step) {
    const double done = static_cast<double>(step) / static_cast<double>(settings.steps);
    optimiser.param_groups().front().options().set_lr(settings.learning_rate * rate_factor(done));
    const Layers layers(weights, flat);
    const Losses losses(layers, batches.next(), device);
    torch::Tensor loss = losses.decoder();
    if (weights.has_scorer()) loss = loss + settings.scorer_weight * losses.scorer(settings);
    optimiser.zero_grad();
    loss.backward();
    flat.mutable_grad().mul_((max_gradient_norm / flat.grad().norm()).clamp_max(1));
    optimiser.step();

    recent += loss.detach();
    if (step % steps_per_report != 0) continue;
    progress(done, recent.item<double>() / steps_per_report);
    recent.zero_();
  }
  at::globalContext().setFlushDenormal(false);

  const torch::Tensor result = flat.detach().cpu();
  if (!result.isfinite().all().item<bool>()) throw Error("training diverged; try --set learning_rate=0.001");
  const float* next = result.data_ptr<float>();
  for_each_matrix(weights, [&](const std::string&, Matrix& matrix) {
    std::copy_n(next, matrix.values.size(), matrix.values.begin());
    next += matrix.values.size();
  });
}

}  // namespace foretune
