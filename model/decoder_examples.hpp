// Examples as the decoder sees them, made with the predictor's own tokens and masks.
#pragma once

#include "model/scoring.hpp"

namespace foretune {

struct DecoderExample {
  /// One state of the decoder. The good configurations share their prefixes, so the states form a tree.
  struct State {
    /// Earlier in `states`. The first state has none, and is fed no symbol.
    std::uint32_t parent;
    std::uint32_t symbol;
    std::uint32_t depth;
    /// What the mask allows next, in `options`.
    std::uint32_t first_option;
    std::uint32_t end_option;
  };
  struct Option {
    std::uint32_t symbol;
    /// The target probability of all configurations that go this way.
    float mass;
  };

  /// See `fold_of`.
  double fold = 0;
  std::vector<float> tokens;
  std::vector<State> states;
  std::vector<Option> options;
};

/// The example's results number `configurations`. There is nothing to learn if none of them passes the mask.
std::optional<DecoderExample> encode_for_decoder(const Scoring& scoring, const Example& example,
                                                 const std::vector<Configuration>& configurations, double temperature);
std::vector<DecoderExample> encode_for_decoder(const Scoring& scoring, std::span<const Example> examples,
                                               const std::vector<Configuration>& configurations, double temperature);

}  // namespace foretune
