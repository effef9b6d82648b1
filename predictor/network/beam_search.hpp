// Masked beam decoding, followed by the scorer's re-ranking.
#pragma once

#include <vector>

#include "predictor/network/features.hpp"
#include "predictor/network/network.hpp"
#include "predictor/space/tree.hpp"

namespace foretune {

struct SearchSettings {
  std::size_t beam = 8;
  /// A prefix this far below the best one in log-probability is dropped even if the beam has room.
  float margin = 8;
  /// A candidate's rank is its score plus this much of its log-probability. Without a scorer, the latter alone.
  float decoder_weight = 0;
  bool use_scorer = true;
  /// What turns the scorer's doubt into the size of its errors on problems that it has not seen.
  float doubt_scale = 2;
  /// The share of optimum that a cap on binaries leaves within reach, on average.
  float reachable_share = 1;
};

struct Ranked {
  Tree::Position leaf;
  float log_probability;
  float score;
  float log_doubt = 0;
};

/// The share of optimum to expect of `ranked[chosen]`: the closer its rivals and the greater the doubt, the likelier
/// that one of them is faster.
float expected_share(std::span<const Ranked> ranked, std::size_t chosen, float doubt_scale);

/// Keeps its buffers from one search to the next.
class BeamSearch {
 public:
  struct Inputs {
    const Spec& spec;
    const Symbols& symbols;
    const Featurizer& featurizer;
    /// At the problem.
    const Evaluator& evaluator;
  };

  /// The network has encoded the problem. Returns the beam, best first; empty if the tree is. If the tree is not exact,
  /// most of the leaves that break a rule have been left out.
  const std::vector<Ranked>& run(const Inputs& inputs, Tree& tree, Network& network, const SearchSettings& settings);

 private:
  struct Prefix {
    Tree::Position position;
    float log_probability;
    /// The state after the prefix, once `unfed` has been fed to it.
    std::uint32_t state;
    std::uint32_t unfed;
    /// The end of its chain in `links_`.
    std::uint32_t link;
  };
  struct Link {
    std::uint32_t symbol;
    std::uint32_t previous;
  };

  void feed(Network& network, const Spec& spec, std::size_t level);
  void extend(const Inputs& inputs, Tree& tree, Network& network, std::size_t level);
  void prune(const SearchSettings& settings);
  void rerank(const Inputs& inputs, Tree& tree, Network& network, float decoder_weight);

  std::uint32_t state_count_ = 0;
  std::vector<Prefix> beam_;
  std::vector<Prefix> next_;
  std::vector<Link> links_;
  std::vector<Tree::Branch> own_branches_;
  std::vector<Tree::Branch> branches_;
  /// Where each prefix's branches start in `branches_`.
  std::vector<std::size_t> starts_;
  std::vector<Network::Step> steps_;
  std::vector<float> numbers_;
  std::vector<const ListedConfiguration*> candidates_;
  std::vector<std::uint32_t> kept_;
  std::vector<float> features_;
  std::vector<std::uint32_t> symbols_;
  std::vector<Network::Opinion> opinions_;
  std::vector<Ranked> ranked_;
};

/// Whether the decoder takes a step for this value. It skips a parameter that does not apply or has only one value.
inline bool is_decoded(const Parameter& parameter, std::uint16_t value) {
  return value != absent && parameter.values.size() > 1;
}

inline std::uint32_t symbol_of(const Spec& spec, const Symbols& symbols, std::size_t level, std::uint16_t value) {
  return is_decoded(spec.parameters[level], value) ? static_cast<std::uint32_t>(symbols.first[level] + value)
                                                   : Network::no_symbol;
}

}  // namespace foretune
