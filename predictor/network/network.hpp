// What the beam search asks of a network. The predictor's own code answers, and LibTorch for comparison.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "predictor/network/weights.hpp"

namespace foretune {

/// What the scorer sees of some candidates for one problem.
struct ScorerInputs {
  /// The features that depend on the problem alone, so that their share of the first layer is computed once.
  std::vector<float> shared;
  std::size_t count = 0;
  /// A row of the other features for each candidate.
  std::vector<float> own;
  /// A row for each candidate, with the symbols of its parameters, filled up with `no_symbol`.
  std::vector<std::uint32_t> symbols;

  std::size_t own_width() const { return own.size() / count; }
  std::size_t symbol_width() const { return symbols.size() / count; }
  std::span<const std::uint32_t> symbols_of(std::size_t candidate) const {
    return std::span(symbols).subspan(candidate * symbol_width(), symbol_width());
  }
  /// Replaces these inputs with the candidates of `all` at the given positions.
  void select(const ScorerInputs& all, std::span<const std::uint32_t> positions);
};

/// Holds the states of one search, numbered as they are made.
class Network {
 public:
  struct Step {
    std::uint32_t state;
    std::uint32_t symbol;
  };

  virtual ~Network() = default;

  /// Forgets all states, and makes state 0 from the problem's tokens.
  virtual void encode(std::span<const float> tokens) = 0;
  /// Makes a new state for each step, by feeding a symbol to an earlier state.
  virtual void advance(std::span<const Step> steps) = 0;
  /// The logit of each step's symbol at its state.
  virtual void logits(std::span<const Step> steps, std::span<float> out) = 0;

  struct Opinion {
    /// The logarithm of the share of optimum, up to a constant for each problem.
    float score;
    /// The expected size of the score's error, as the logarithm of a multiple of `usual_uncertainty`.
    float log_uncertainty;
  };
  static constexpr float usual_uncertainty = 0.02F;

  /// There is at least one candidate, and an opinion for each.
  virtual void score(const ScorerInputs& inputs, std::span<Opinion> out) = 0;
};

/// The sums of the scorer's first layer, before SiLU: a row for each candidate. `base` is scratch for one row.
void first_scorer_layer(const Weights& weights, const ScorerInputs& inputs, const VectorCode& code, float* base,
                        float* sums);
/// A row of `y` for each of the rows of `x`.
void apply_layer(const Layer& layer, const float* x, std::size_t rows, const VectorCode& code, float* y);
/// Makes room for `count` floats, and keeps those that the buffer holds.
float* at_least(Floats& buffer, std::size_t count);

class NativeNetwork final : public Network {
 public:
  /// Buffers are kept from one use to the next. The weights must outlive each use.
  void use(const Weights& weights, const VectorCode& code = supported_vector_code().front());

  void encode(std::span<const float> tokens) override;
  void advance(std::span<const Step> steps) override;
  void logits(std::span<const Step> steps, std::span<float> out) override;
  void score(const ScorerInputs& inputs, std::span<Opinion> out) override;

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
