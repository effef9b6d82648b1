#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace foretune {

/// log2(m) for m in [1, 2), within 1e-5, from t = (m - 1) / (m + 1). Faster than the C library's, and the same in every
/// one. `Number` is a float or a vector of them.
template <typename Number>
[[gnu::always_inline]] inline void log2_series(const Number& t, Number& logarithm) {
  const Number t2 = t * t;
  logarithm += t * (2.88539008F + t2 * (0.96179669F + t2 * (0.57707802F + t2 * (0.41219858F + t2 * 0.35F))));
}

/// How one number is brought near the unit interval: log2(1 + |x| / unit) with x's sign, then standardised.
struct Scaling {
  /// Far outside the training range a network's answer is noise, so inputs stop here.
  static constexpr float max_deviations = 6;

  float unit = 1;
  float mean = 0;
  float inverse_deviation = 1;

  float logarithm(double x) const {
    const auto bits = std::bit_cast<std::uint32_t>(1 + static_cast<float>(std::min(std::abs(x) / unit, 1e30)));
    const auto mantissa = std::bit_cast<float>((bits & 0x007FFFFFU) | 0x3F800000U);
    auto magnitude = static_cast<float>(static_cast<int>(bits >> 23) - 127);
    log2_series((mantissa - 1) / (mantissa + 1), magnitude);
    return x < 0 ? -magnitude : magnitude;
  }
  float operator()(double x) const {
    return std::clamp((logarithm(x) - mean) * inverse_deviation, -max_deviations, max_deviations);
  }
};

}  // namespace foretune
