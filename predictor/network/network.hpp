// What the beam search asks of a network. The predictor's own code answers, and so does LibTorch in training.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "predictor/network/weights.hpp"

namespace foretune {

/// Holds the states of one search, numbered as they are made.
class Network {
 public:
  struct Step {
    std::uint32_t state;
    std::uint32_t symbol;
  };
  static constexpr std::uint32_t no_symbol = ~std::uint32_t{0};

  virtual ~Network() = default;

  /// Forgets all states, and makes state 0 from the problem's tokens.
  virtual void encode(std::span<const float> tokens) = 0;
  /// Makes a new state for each step, by feeding a symbol to an earlier state.
  virtual void advance(std::span<const Step> steps) = 0;
  /// The logit of each step's symbol at its state.
  virtual void logits(std::span<const Step> steps, std::span<float> out) = 0;
  struct Opinion {
    float score;
    /// How unsure the scorer's teachers were of such a candidate, as the logarithm of a multiple of `usual_doubt`.
    float log_doubt;
  };
  static constexpr float usual_doubt = 0.02F;

  /// Scores candidates. Each has a row of features, and a row of symbols with `no_symbol` for absent parameters.
  virtual void score(std::span<const float> features, std::span<const std::uint32_t> symbols,
                     std::span<Opinion> out) = 0;
};

class NativeNetwork final : public Network {
 public:
  /// Buffers are kept from one use to the next. The weights must outlive each use.
  void use(const Weights& weights, const VectorCode& code = supported_vector_code().front());

  void encode(std::span<const float> tokens) override;
  void advance(std::span<const Step> steps) override;
  void logits(std::span<const Step> steps, std::span<float> out) override;
  void score(std::span<const float> features, std::span<const std::uint32_t> symbols, std::span<Opinion> out) override;

 private:
  void apply(const Layer& layer, const float* x, std::size_t rows, Floats& y) const;

  const Weights* weights_ = nullptr;
  const VectorCode* code_ = nullptr;
  std::size_t state_count_ = 0;
  Floats context_;
  Floats context_gates_;
  Floats states_;
  Floats input_;
  Floats output_;
  std::vector<std::uint32_t> parents_;
};

}  // namespace foretune
