#include "model/torch/fit.hpp"

#include <ATen/Parallel.h>
#include <dlfcn.h>

#include <numbers>

#include "foretune/error.hpp"
#include "model/torch/optimiser.hpp"

namespace foretune {
namespace {

constexpr double warm_up_fraction = 0.03;
constexpr std::size_t steps_per_report = 100;
// The scorer is held to account for candidates that are, or that it thinks are, within about this much of the best.
constexpr double contender_range = 0.4;
constexpr double huber_delta = 0.05;
constexpr double doubt_weight = 0.1;
constexpr double choice_temperature = 0.07;
constexpr double min_error = 0.002;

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
      : layers_(layers), batch_(batch), device_(device) {}

  // The cross-entropy of whole configurations, with the mask applied at every step.
  torch::Tensor decoder() const {
    const torch::Tensor context = layers_.context(rows(batch_.tokens, batch_.size));
    if (batch_.depths.empty()) return context.sum() * 0;
    const torch::Tensor gates = layers_.context_gates(context);
    std::vector<torch::Tensor> states = {layers_.first_state(context).index_select(0, list(batch_.depths[0].parents))};
    for (const Batch::Depth& depth : std::span(batch_.depths).subspan(1)) {
      states.push_back(layers_.step(states.back().index_select(0, list(depth.parents)),
                                    gates.index_select(0, list(depth.problems)), list(depth.symbols)));
    }
    const torch::Tensor logits = layers_.logits(torch::cat(states));
    const auto count = static_cast<std::size_t>(logits.size(0));
    const torch::Tensor log_probabilities = (logits + rows(batch_.mask, count)).log_softmax(1);
    return -(log_probabilities * rows(batch_.targets, count)).sum() / static_cast<double>(batch_.size);
  }

  // A regression of the logarithm of the share, up to a constant for each problem, and of that of its doubt.
  torch::Tensor scorer() const {
    const std::size_t count = batch_.size * batch_.candidates;
    const torch::Tensor log_shares = rows(batch_.log_shares, batch_.size);
    const std::vector<torch::Tensor> outputs =
        layers_.scores(rows(batch_.features, count), rows(batch_.symbol_counts, count))
            .view({log_shares.size(0), -1, 2})
            .unbind(2);
    const torch::Tensor& scores = outputs[0];
    const torch::Tensor absence = rows(batch_.presence, batch_.size).log().clamp_min(-1e4);
    const torch::Tensor offered = scores.detach() + (absence < -1e3) * absence;
    const torch::Tensor hoped = scores.detach() - offered.amax(1, true);
    const torch::Tensor weights = (torch::maximum(log_shares, hoped) / contender_range + absence).softmax(1);
    const torch::Tensor errors = scores - log_shares;
    const torch::Tensor centred = errors - (weights * errors).sum(1, true);
    const torch::Tensor losses =
        torch::smooth_l1_loss(centred, torch::zeros_like(weights), at::Reduction::None, huber_delta) / huber_delta;
    const torch::Tensor chances = (offered / choice_temperature).softmax(1);

    // Where no teacher has said what to doubt, it is the scorer's own error against the candidates that it favours.
    const torch::Tensor taught = rows(batch_.doubts, batch_.size);
    const torch::Tensor own = (errors - (chances * errors).sum(1, true)).detach().abs() + min_error;
    const torch::Tensor excess = outputs[1] - (torch::where(taught > 0, taught, own) / Network::usual_doubt).log();
    const torch::Tensor doubt_losses = excess + (-excess).clamp_max(4).exp() - 1;
    return (weights * (losses + doubt_weight * doubt_losses)).sum() / static_cast<double>(batch_.size);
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
};

double rate_factor(double done) {
  return std::min(done / warm_up_fraction, 1.0) * (0.505 + 0.495 * std::cos(std::numbers::pi * done));
}

}  // namespace

void fit(Weights& weights, Batches& batches, const TrainSettings& settings, const FitProgress& progress) {
  // The tensors are too small to gain from threads, and the result must not depend on the number of cores.
  at::set_num_threads(1);
  at::globalContext().setFlushDenormal(true);
  const Part part = batches.part();
  const torch::Device device = training_device(settings);
  const torch::Tensor flat = flattened(weights, part).to(device).requires_grad_();
  Optimiser optimiser(weights, part, flat, settings.keeps_to_start);

  torch::Tensor recent = torch::zeros({}, device);
  for (std::size_t step = 1; step <= settings.steps; ++step) {
    const double done = static_cast<double>(step) / static_cast<double>(settings.steps);
    const Layers layers(weights, part, flat);
    const Losses losses(layers, batches.next(), device);
    const torch::Tensor loss = part == Part::scorer ? losses.scorer() : losses.decoder();
    loss.backward();
    optimiser.step(settings.learning_rate * rate_factor(done), settings.weight_decay);

    recent += loss.detach();
    if (step % steps_per_report != 0) continue;
    progress(done, recent.item<double>() / steps_per_report);
    recent.zero_();
  }
  at::globalContext().setFlushDenormal(false);

  const torch::Tensor result = flat.detach().cpu();
  if (!result.isfinite().all().item<bool>()) throw Error("training diverged; try --set learning_rate=0.001");
  const float* next = result.data_ptr<float>();
  for_each_matrix(weights, part, [&](const std::string&, Matrix& matrix) {
    std::copy_n(next, matrix.values.size(), matrix.values.begin());
    next += matrix.values.size();
  });
}

}  // namespace foretune
