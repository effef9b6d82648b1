// Writes an arranged layer in the form of format.cuh.
#pragma once

#include <span>
#include <string>

#include "foretune/sparse_matrix.hpp"

namespace foretune {

/// The power of two that brings `largest` to above half of `limit`, and not above it.
float scale_towards(float largest, float limit);

struct WeightScale {
  explicit WeightScale(std::span<const float> weights);

  float factor;
  /// Whether fp16 holds every scaled weight, so that all low halves are zero.
  bool is_exact = true;
};

/// An input goes into a tile if `threshold` of a group's outputs use it. Throws InputError for a layer of over 2 GiB.
std::string encode_layer(const SparseMatrix& arranged, std::int64_t threshold);

}  // namespace foretune
