// Masked beam decoding.
#pragma once

#include <vector>

#include "predictor/network/ranking.hpp"

namespace foretune {

/// Keeps its buffers from one search to the next.
class BeamSearch {
 public:
  /// The network has encoded the problem. Returns the beam in the order of the tree; it is empty if the tree is.
  std::vector<Ranked>& run(const Spec& spec, const Symbols& symbols, Tree& tree, Network& network,
                           const SearchSettings& settings);

 private:
  struct Prefix {
    Tree::Position position;
    float log_probability;
    /// The state after the prefix, once `unfed` has been fed to it.
    std::uint32_t state;
    std::uint32_t unfed;
    /// Prefixes are numbered as they are made, which breaks ties.
    std::uint32_t number;
  };

  void feed(Network& network, const Spec& spec, std::size_t level);
  void extend(const Spec& spec, const Symbols& symbols, Tree& tree, Network& network, std::size_t level);
  void prune(const SearchSettings& settings);

  std::uint32_t state_count_ = 0;
  std::uint32_t prefix_count_ = 0;
  std::vector<Prefix> beam_;
  std::vector<Prefix> next_;
  std::vector<Tree::Branch> own_branches_;
  std::vector<Tree::Branch> branches_;
  /// Where each prefix's branches start in `branches_`.
  std::vector<std::size_t> starts_;
  std::vector<Network::Step> steps_;
  std::vector<float> numbers_;
  std::vector<Ranked> proposed_;
};

}  // namespace foretune
