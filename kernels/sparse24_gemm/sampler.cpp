// Draws linear layers like those of Transformers.
#include <algorithm>
#include <cmath>

#include "foretune/hook.hpp"
#include "kernels/sampling.hpp"

namespace foretune {

void sparse24_layers(Hook& hook) {
  constexpr double max_products = 1.5e11;
  Random random(hook.seed());
  const std::int64_t width = draw_round_size(random, random.chance(0.08) ? 64 : 512, 8192, 4, 0.02);
  const std::int64_t other =
      (std::llround(static_cast<double>(width) * random.pick({0.25, 1.0, 1.25, 1.5, 2.7, 3.0, 3.5, 4.0, 4.0})) + 63) /
      64 * 64;
  const bool expands = random.chance(0.6);
  const double most_tokens = std::clamp(max_products / static_cast<double>(width * other), 1.0, 8192.0);
  const bool on_the_left = random.chance(0.15);
  const std::int64_t tokens = draw_round_size(random, random.chance(0.5) ? 1 : 64, most_tokens, 3, 0.15);
  set_integers(hook, {{"m", on_the_left && random.chance(0.7) ? (tokens + 7) / 8 * 8 : tokens},
                      {"n", expands ? other : width},
                      {"k", expands ? width : other},
                      {"alignment", draw_alignment(random, 2)}});
  hook.set_word("side", on_the_left ? "left" : "right");
  hook.set_word("dtype", draw_half_type(random));
}

}  // namespace foretune
