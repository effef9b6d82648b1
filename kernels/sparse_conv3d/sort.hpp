#pragma once

#include <cstdint>

#include "kernels/launch/handles.hpp"

namespace foretune {

/// One allocation, handed out in pieces. A call to the driver's allocator costs more than most of these kernels.
class Arena {
 public:
  explicit Arena(std::int64_t bytes) : memory_(static_cast<std::size_t>(bytes) + (1 << 16)) {}

  template <typename T>
  T* take(std::int64_t count) {
    const std::size_t start = std::exchange(used_, used_ + (count * sizeof(T) + 255) / 256 * 256);
    if (used_ > memory_.size()) throw Error("an arena is too small");
    return reinterpret_cast<T*>(static_cast<char*>(memory_.pointer()) + start);
  }

 private:
  DeviceMemory memory_;
  std::size_t used_ = 0;
};

/// Replaces each of `count` numbers by the sum of those before it, and writes the total after them.
void sum_prefixes(std::int32_t* numbers, std::int64_t count, Arena& arena, CUstream stream);

struct SortedKeys {
  unsigned long long* keys;
  /// Where each key stood before.
  std::int32_t* positions;
};
/// What sorting takes from the arena for each key.
inline constexpr std::int64_t sort_bytes = 20;
/// Stably, by the lowest `bits`. The keys' memory is used too.
SortedKeys sort_keys(unsigned long long* keys, std::int64_t count, int bits, Arena& arena, CUstream stream);

}  // namespace foretune
