#pragma once

#include <chrono>

namespace foretune {

/// `never` if there is none.
using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline never = Deadline::max();

inline bool has_passed(Deadline deadline) { return std::chrono::steady_clock::now() >= deadline; }

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace foretune
