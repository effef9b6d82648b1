// The scorer's loss and its gradient. For one kernel's small network, LibTorch would spend most of a step on dispatch.
#pragma once

#include "predictor/network/network.hpp"

namespace foretune {

/// One problem as the scorer sees it. Nothing here depends on a spec, so any features can be learnt.
struct ScorerExample {
  /// The candidates, best first.
  ScorerInputs inputs;
  struct Target {
    float log_share;
    /// Where it is 0, the scorer learns the size of its own error instead.
    float uncertainty = 0;
    float weight = 1;
  };
  std::vector<Target> targets;
  /// See `fold_of` and `Example::is_complete`.
  double fold = 0;
  bool is_complete = true;
};

/// Keeps its buffers from one example to the next.
class ScorerLoss {
 public:
  /// The scorer is held to account for candidates that are, or that it thinks are, within about this much of the best.
  static constexpr float contender_range = 0.4F;
  static constexpr float huber_delta = 0.05F;
  static constexpr float uncertainty_weight = 0.03F;
  static constexpr float choice_temperature = 0.07F;
  static constexpr float min_error = 0.002F;
  static constexpr float min_exponent = -20;
  static constexpr float max_log_ratio = 4;

  /// Must be called again when the weights have changed. They must outlive each use.
  void use(const Weights& weights);

  struct Parts {
    /// A Huber regression of the log share, up to a constant, on the candidates that are or seem to be near the best.
    float score = 0;
    float uncertainty = 0;
  };
  Parts forward(const ScorerExample& example);
  /// Adds the gradient of the sum of both parts, for the example that `forward` saw last.
  void backward(const ScorerExample& example, Weights& gradient);

 private:
  Parts compare(const std::vector<ScorerExample::Target>& targets);

  const Weights* weights_ = nullptr;
  const VectorCode& code_ = supported_vector_code().front();
  std::vector<Matrix> transposed_;
  /// For each layer, what SiLU gave and its derivative.
  std::vector<Floats> activations_;
  std::vector<Floats> slopes_;
  std::vector<Network::Opinion> opinions_;
  std::vector<float> importance_;
  /// The loss's derivatives by each candidate's two outputs, and by one layer's sums and the sums of the layer before.
  std::vector<float> by_outputs_;
  Floats by_sums_;
  Floats by_earlier_;
};

}  // namespace foretune
