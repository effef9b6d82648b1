#pragma once

#include <chrono>
#include <cmath>

namespace foretune {

/// `never` if there is none.
using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline never = Deadline::max();

inline bool has_passed(Deadline deadline) { return std::chrono::steady_clock::now() >= deadline; }

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Negative once it has passed, and infinite for `never`.
inline double seconds_until(Deadline deadline) { return deadline == never ? INFINITY : -seconds_since(deadline); }

}  // namespace foretune
