#pragma once

#include <cstdint>

#include "kernels/sparse_conv3d/arena.hpp"

namespace foretune {

/// Replaces each of `count` numbers by the sum of those before it, and writes the total after them.
void sum_prefixes(std::int32_t* numbers, std::int64_t count, Arena& arena, CUstream stream);

struct SortedKeys {
  unsigned long long* keys;
  /// Where each key stood before.
  std::int32_t* positions;
};
/// What sorting takes from the arena for each key.
inline constexpr std::int64_t sort_bytes = 16;
/// Stably. The keys' memory is used too.
SortedKeys sort_keys(unsigned long long* keys, std::int64_t count, Arena& arena, CUstream stream);

}  // namespace foretune
