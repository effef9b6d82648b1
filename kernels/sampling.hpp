// What the built-in kernels' samplers and preparers share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "foretune/hook.hpp"
#include "predictor/base/random.hpp"

namespace foretune {

/// Spread evenly in its logarithm.
inline std::int64_t draw_size(Random& random, double min, double max) {
  return std::llround(random.log_uniform(min, max));
}

/// The same, but mostly with no more than `bits` significant bits, as the sizes of layers are.
inline std::int64_t draw_round_size(Random& random, double min, double max, int bits = 3, double odd_chance = 0.1) {
  const std::int64_t size = draw_size(random, min, max);
  if (random.chance(odd_chance)) return size;
  const std::int64_t unit = std::int64_t{1}
                            << std::max<std::int64_t>(std::ilogb(size) + 1 - random.between(1, bits), 0);
  return std::clamp<std::int64_t>((size + unit / 2) / unit * unit, std::llround(min), std::llround(max));
}

inline std::int64_t draw_alignment(Random& random, std::int64_t element_bytes) {
  return random.chance(0.03) ? std::max<std::int64_t>(random.pick({2, 4, 8}), element_bytes) : 16;
}

inline const char* draw_half_type(Random& random) { return random.chance(0.3) ? "bf16" : "fp16"; }

/// A preparer is called once for each layout of the same operand. This keeps the last one that was made.
template <typename Made>
const Made& made_once(const Hook& hook, Made (*make)(const Hook&)) {
  thread_local std::pair<std::uint64_t, std::string> made_for;
  thread_local std::optional<Made> made;
  const std::pair<std::uint64_t, std::string> wanted(hook.seed(), hook.operand_name());
  if (!made || made_for != wanted) made = make(hook);
  made_for = wanted;
  return *made;
}

inline void set_integers(Hook& hook, std::initializer_list<std::pair<const char*, std::int64_t>> fields) {
  for (const auto& [name, value] : fields) hook.set_integer(name, value);
}

}  // namespace foretune
