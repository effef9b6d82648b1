// A decision tree that sorts problems into regions, each with the few configurations that are worth scoring there.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace foretune {

struct Shortlists {
  struct Vertex {
    /// A position among the scorer's features that depend on the problem alone.
    std::uint32_t feature = 0;
    float threshold = 0;
    /// The child for values up to the threshold, which the other child follows. It is 0 in a leaf.
    std::uint32_t low = 0;
    /// In a leaf, positions among the model's configurations.
    std::vector<std::uint32_t> configurations = {};
  };

  /// The root comes first, and children come after their parent. Empty if the model has no shortlists.
  std::vector<Vertex> vertices;

  const std::vector<std::uint32_t>& find(std::span<const float> features) const {
    const Vertex* at = vertices.data();
    while (at->low != 0) at = &vertices[at->low + (features[at->feature] > at->threshold ? 1 : 0)];
    return at->configurations;
  }
};

}  // namespace foretune
