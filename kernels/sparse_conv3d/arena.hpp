#pragma once

#include <cstdint>

#include "kernels/launch/handles.hpp"

namespace foretune {

/// One block of the current context's memory, handed out in pieces. A call to the driver's allocator costs more than a
/// whole neighbour map, so blocks are kept for later arenas, up to 1 GiB of them.
class Arena {
 public:
  explicit Arena(std::int64_t bytes);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  template <typename T>
  T* take(std::int64_t count) {
    const std::size_t start = std::exchange(used_, used_ + (count * sizeof(T) + 255) / 256 * 256);
    if (used_ > memory_.size()) throw Error("an arena is too small");
    return reinterpret_cast<T*>(static_cast<char*>(memory_.pointer()) + start);
  }

  /// Says that no launch uses it any more. Otherwise its next user first waits for the whole context.
  void mark_idle() { is_idle_ = true; }

 private:
  std::uint64_t context_;
  DeviceMemory memory_;
  std::size_t used_ = 0;
  bool is_idle_ = false;
};

}  // namespace foretune
