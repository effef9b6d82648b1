#pragma once

#include "collector/gpu/harness.hpp"

namespace foretune {

/// A buffer between two poisoned guards, so that reading past its ends gives NaN and writing there shows.
class GuardedMemory {
 public:
  GuardedMemory() = default;
  /// The address is a multiple of `alignment` and, if that is under 256, of no more. Everything starts poisoned.
  GuardedMemory(const Harness& harness, std::size_t bytes, std::size_t alignment)
      : memory_((bytes + 2 * margin + 15) / 16 * 16),
        address_(memory_.address() + margin + alignment % 256),
        bytes_(bytes) {
    const auto turn = harness.take_turn();
    harness.fill(memory_.address(), memory_.size() / 4, ElementType::uint32, harness::Fill::constant,
                 harness::poison_word, 0, 0);
  }

  CUdeviceptr address() const { return address_; }
  std::size_t bytes() const { return bytes_; }
  /// With the guards.
  const DeviceMemory& whole() const { return memory_; }

 private:
  static constexpr std::size_t margin = harness::guard_bytes + 1024;

  DeviceMemory memory_;
  CUdeviceptr address_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace foretune
