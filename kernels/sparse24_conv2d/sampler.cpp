// Draws the inner layers of image networks, which are the ones that get pruned.
#include <algorithm>

#include "kernels/conv2d/fields.hpp"
#include "kernels/sampling.hpp"

namespace foretune {

void sparse24_conv2d_layers(Hook& hook) {
  constexpr double max_products = 4e10;
  Random random(hook.seed());
  const int stage = random.pick({2, 3, 3, 4, 4, 5, 5});
  const double width = (16 << stage) * random.log_uniform(0.5, 3);
  const auto channels = [&](double about) {
    const std::int64_t unit = random.chance(0.04) ? 1 : about > 200 ? 64 : 16;
    return (draw_round_size(random, 0.8 * about, 1.25 * about, 2, 0) + unit - 1) / unit * unit;
  };
  const auto side = [&] {
    return (random.pick({160, 224, 224, 224, 256, 299, 384, 512, 640, 800}) - 1) / (1 << stage) + 1;
  };
  Conv2dShape shape{.c = channels(width), .h = side()};
  shape.w = random.chance(0.8) ? shape.h : side();
  shape.k = random.chance(0.6) ? shape.c : channels(width * random.pick({0.5, 2.0}));
  shape.r = shape.s = random.pick({1, 3, 3, 3, 3, 3, 3, 3, 3, 5});
  shape.stride_h = shape.stride_w = random.chance(0.18) ? 2 : 1;
  shape.dilation_h = shape.dilation_w = shape.r == 3 && random.chance(0.06) ? random.pick({2, 4, 6}) : 1;
  shape.pad_h = shape.pad_w = shape.dilation_h > 1 || random.chance(0.92) ? shape.dilation_h * (shape.r - 1) / 2 : 0;
  const auto products = static_cast<double>(shape.out_h() * shape.out_w() * shape.k * shape.r * shape.s * shape.c);
  shape.n = draw_round_size(random, 1, std::clamp(max_products / products, 1.0, 256.0), 2);
  for (const auto& [name, value] : size_fields<std::pair<const char*, std::int64_t>>(shape))
    hook.set_integer(name, value);
  const bool is_fused = random.chance(0.3);
  set_integers(hook, {{"bias", is_fused},
                      {"residual", is_fused && random.chance(0.3)},
                      {"relu", is_fused && random.chance(0.8)},
                      {"alignment", draw_alignment(random, 2)}});
  hook.set_word("dtype", draw_half_type(random));
}

}  // namespace foretune
