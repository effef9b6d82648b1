// Draws decoding steps of language and translation models.
#include "foretune/hook.hpp"
#include "kernels/sampling.hpp"

namespace foretune {

void softmax_topn_steps(Hook& hook) {
  constexpr double max_logits = 4e8;
  Random random(hook.seed());
  const std::int64_t vocabulary = draw_round_size(random, random.chance(0.12) ? 100 : 24'000, 280'000, 6, 0.4);
  const std::int64_t beams = random.chance(0.2) ? random.pick({2, 3, 4, 4, 5, 6, 8, 8, 12, 16}) : 1;
  const std::int64_t n = beams > 1 ? beams * random.between(1, 2) : draw_round_size(random, 1, 256, 2, 0.4);
  const double max_rows =
      std::min(4096.0 / static_cast<double>(beams), max_logits / static_cast<double>(vocabulary * beams));
  set_integers(hook, {{"rows", draw_round_size(random, 1, max_rows, 2, 0.2)},
                      {"vocabulary", vocabulary},
                      {"n", std::min(n, vocabulary)},
                      {"beams", beams},
                      {"log", beams > 1 || random.chance(0.3)}});
  hook.set_word("dtype", random.chance(0.6) ? draw_half_type(random) : "fp32");
  hook.set_word("pattern", random.chance(0.75) ? "random" : random.pick({"rising", "falling", "equal", "masked"}));
}

}  // namespace foretune
