// All that needs LibTorch, whose headers take long to compile and appear only in torch_network.cpp.
#pragma once

#include <memory>

#include "model/scorer_loss.hpp"
#include "predictor/network/network.hpp"

namespace foretune {

/// Some of the decoder's examples, laid out as dense arrays.
struct DecoderBatch {
  /// The decoder states of one depth. At depth 0 a parent is a problem, and there are no symbols.
  struct Depth {
    std::vector<std::int64_t> parents;
    std::vector<std::int64_t> problems;
    std::vector<std::int64_t> symbols;
  };

  std::size_t size = 0;
  std::vector<float> tokens;
  std::vector<Depth> depths;
  /// A row for each state, depth after depth, and a column for each symbol. The mask is added to the logits.
  std::vector<float> mask;
  std::vector<float> targets;
};

/// Throws InputError if LibTorch cannot use a GPU here.
void require_torch_on_gpu();

/// Returns the cross-entropy of whole configurations, with the mask applied at every step, and adds its gradient.
double add_decoder_gradient(const Weights& weights, const DecoderBatch& batch, bool on_gpu, Weights& gradient);

/// A `ScorerGradient`: the loss of `ScorerLoss`, differentiated by LibTorch.
double add_scorer_gradient(const Weights& weights, std::span<const ScorerExample> batch, Weights& gradient);

/// The same network as the predictor's, run by LibTorch on one thread, with a beam's states as one batch. It is the
/// yardstick for the predictor's accuracy and speed. The weights must outlive it.
std::unique_ptr<Network> torch_network(const Weights& weights);

}  // namespace foretune
