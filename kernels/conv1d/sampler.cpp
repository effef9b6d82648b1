// Draws the depthwise layers of sequence models, and batches of long signals under one filter.
#include "foretune/hook.hpp"
#include "kernels/sampling.hpp"

namespace foretune {

void conv1d_signals(Hook& hook) {
  constexpr double max_samples = 1e8;
  Random random(hook.seed());
  const bool is_depthwise = random.chance(0.7);
  const std::int64_t channels = is_depthwise ? draw_round_size(random, 64, 8192, 2) : 1;
  const std::int64_t length =
      is_depthwise ? draw_round_size(random, 48, 12'000, 4, 0.25) : draw_round_size(random, 4000, 2e7, 4, 0.4);
  const std::int64_t taps = random.chance(0.4) ? draw_round_size(random, 3, 128, 1, 0)
                                               : std::min<std::int64_t>(draw_size(random, 3, 128) | 1, 127);
  const double padding = random.uniform();
  set_integers(
      hook,
      {{"batch",
        draw_round_size(random, 1, std::clamp(max_samples / static_cast<double>(channels * length), 1.0, 1024.0), 2)},
       {"channels", channels},
       {"length", length},
       {"taps", taps},
       {"pad_left", padding < 0.35   ? taps - 1
                    : padding < 0.75 ? taps / 2
                                     : 0},
       {"pad_right", padding >= 0.35 && padding < 0.75 ? (taps - 1) / 2 : 0},
       {"alignment", draw_alignment(random, 2)}});
  hook.set_word("dtype", draw_half_type(random));
}

}  // namespace foretune
