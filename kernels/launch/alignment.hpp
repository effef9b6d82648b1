#pragma once

#include <cstdint>
#include <span>

namespace foretune {

/// The `alignment` field of a call: the largest power of two, up to 16, that divides every address.
inline std::int64_t common_alignment(std::span<const void* const> pointers) {
  std::uintptr_t bits = 16;
  for (const void* pointer : pointers) bits |= reinterpret_cast<std::uintptr_t>(pointer);
  return static_cast<std::int64_t>(bits & (0 - bits));
}

}  // namespace foretune
