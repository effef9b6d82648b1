// Draws the short convolutions of state-space models and of linear attention.
#include "foretune/hook.hpp"
#include "kernels/sampling.hpp"

namespace foretune {

void causal_conv1d_layers(Hook& hook) {
  constexpr double max_samples = 1.2e8;
  Random random(hook.seed());
  const bool is_last = random.chance(0.55);
  const std::int64_t channels = draw_round_size(random, random.chance(0.1) ? 32 : 512, 12'288, 4, 0.04);
  const double most_tokens = max_samples / static_cast<double>(channels);
  const std::int64_t length =
      draw_round_size(random, random.chance(0.15) ? 8 : 256, std::min(most_tokens, 32'768.0), 2, 0.2);
  const bool is_slice = random.chance(0.3);
  set_integers(
      hook, {{"batch", draw_round_size(random, 1, std::clamp(most_tokens / static_cast<double>(length), 1.0, 64.0), 2)},
             {"channels", channels},
             {"length", length},
             {"taps", random.chance(0.75) ? 4 : random.pick({2, 3, 3, 3, 7})},
             {"bias", random.chance(0.7)},
             {"silu", random.chance(0.85)},
             {"alignment", draw_alignment(random, 2)},
             {"pitch", is_last && is_slice ? channels + channels / 8 * 8 + 8 * random.between(0, 16) : 0}});
  hook.set_word("layout", is_last ? "channels_last" : "channels_first");
  hook.set_word("direction", random.pick({"forward", "backward"}));
  hook.set_word("dtype", random.pick({"fp16", "bf16"}));
}

}  // namespace foretune
