// Draws layers like those of image, detection, segmentation and speech networks.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "foretune/conv2d.hpp"
#include "foretune/hook.hpp"
#include "kernels/conv2d/fields.hpp"
#include "kernels/sampling.hpp"

namespace foretune {
namespace {

// Larger layers rank configurations as these do, and take longer to sweep.
constexpr double max_operations = 2e11;
constexpr double max_elements = 1e8;

struct Picture {
  std::int64_t h;
  std::int64_t w;
};

Picture draw_picture(Random& random) {
  const double kind = random.uniform();
  if (kind < 0.6) {
    const std::int64_t side =
        random.pick({96, 112, 128, 160, 192, 208, 224, 224, 224, 240, 256, 288, 299, 320, 384, 448});
    return {side, side};
  }
  if (kind < 0.8)
    return random.pick<Picture>({{416, 416}, {512, 512}, {640, 640}, {360, 640}, {480, 640}, {600, 800}, {512, 1024}});
  return {random.pick({32, 40, 64, 80, 128, 161, 257}),
          random.between(20, 100) * 10};  // a spectrogram or a line of text
}

std::int64_t rounded_channels(double channels, Random& random) {
  if (random.chance(0.5)) return std::int64_t{1} << std::lround(std::log2(channels));
  const std::int64_t unit = random.chance(0.12) ? random.pick({1, 2, 4})
                            : channels > 300    ? random.pick({8, 32, 32, 64, 64, 64})
                            : channels > 100    ? random.pick({16, 32})
                                                : 8;
  return std::max<std::int64_t>(std::llround(channels / static_cast<double>(unit)), 1) * unit;
}

void set_filter(Conv2dShape& shape, std::int64_t r, std::int64_t s, std::int64_t stride, bool padded) {
  shape.r = r;
  shape.s = s;
  shape.stride_h = shape.stride_w = stride;
  shape.pad_h = padded ? shape.dilation_h * (r - 1) / 2 : 0;
  shape.pad_w = padded ? shape.dilation_w * (s - 1) / 2 : 0;
}

Conv2dShape first_layer(const Picture& picture, Random& random) {
  const bool is_sound = picture.w > 2 * picture.h;
  Conv2dShape shape{.c = is_sound ? 1 : random.pick({3, 3, 3, 3, 3, 1, 4}), .h = picture.h, .w = picture.w};
  shape.k = random.pick({16, 24, 32, 32, 48, 64, 64, 64, 96, 128});
  const std::int64_t side = random.pick({3, 3, 3, 5, 7, 7});
  if (is_sound && random.chance(0.5)) {
    set_filter(shape, random.pick({3, 5, 7, 11}), random.pick({9, 11, 15, 21}), 2, random.chance(0.5));
  } else if (random.chance(0.1)) {  // patches
    const std::int64_t patch = random.pick({4, 8, 16});
    shape.k = patch * random.pick({24, 32, 48});
    set_filter(shape, patch, patch, patch, false);
  } else {
    set_filter(shape, side, side, side == 3 ? random.pick({1, 2}) : random.pick({1, 2, 2, 2}), random.chance(0.85));
  }
  return shape;
}

// Networks halve the picture and about double the channels from stage to stage.
struct Stage {
  Conv2dShape shape;
  double width;
  std::int64_t stride;
};

Stage draw_stage(const Picture& picture, Random& random) {
  const int stage = random.pick({1, 2, 2, 3, 3, 4, 4, 4, 5, 5});
  return {{.h = (picture.h - 1) / (1 << stage) + 1, .w = (picture.w - 1) / (1 << stage) + 1},
          (16 << stage) * random.log_uniform(0.45, 2.2),
          random.chance(0.22) ? 2 : 1};
}

// As in ResNet, VGG, Inception and DenseNet.
Conv2dShape dense_layer(const Picture& picture, Random& random) {
  auto [shape, width, stride] = draw_stage(picture, random);
  const double kind = random.uniform();
  if (kind < 0.44) {
    const auto [in, out] = random.pick<std::pair<double, double>>(
        {{1, 1}, {1, 4}, {1, 4}, {4, 1}, {4, 1}, {2, 1}, {1, 2}, {2, 4}, {2, 0.5}, {3, 0.6}});
    shape.c = rounded_channels(width * in, random);
    shape.k = rounded_channels(width * out, random);
    set_filter(shape, 1, 1, stride, false);
    return shape;
  }
  shape.c = rounded_channels(width, random);
  shape.k =
      random.chance(0.45) ? shape.c : rounded_channels(width * random.pick({0.125, 0.25, 0.5, 1.3, 2.0, 2.0}), random);
  if (kind < 0.83) {
    if (stride == 1 && random.chance(0.08)) shape.dilation_h = shape.dilation_w = random.pick({2, 4, 6, 12});
    set_filter(shape, 3, 3, stride, random.chance(0.9));
  } else if (kind < 0.91) {
    const std::int64_t side = random.pick({5, 5, 5, 5, 4, 7});
    set_filter(shape, side, side, random.pick({1, 1, 2}), random.chance(0.8));
  } else {
    const auto [r, s] = random.pick<Picture>({{1, 3}, {3, 1}, {1, 7}, {7, 1}, {1, 7}, {7, 1}, {2, 2}, {3, 9}, {5, 11}});
    set_filter(shape, r, s, r == 2 || (r > 1 && s > 1 && random.chance(0.5)) ? 2 : 1, r != 2);
  }
  return shape;
}

// As in diffusion models, whose U-Nets and autoencoders are far wider at each size than classifiers are.
Conv2dShape wide_layer(const Picture& /*picture*/, Random& random) {
  const int level = random.pick({0, 1, 1, 2, 2, 3, 3, 4, 5, 6});
  const std::int64_t side = random.pick({8, 8, 8, 7, 10, 12}) << level;
  const double width = 1400 * std::pow(0.68, level) * random.log_uniform(0.6, 1.5);
  Conv2dShape shape{.h = side, .w = side, .k = std::max<std::int64_t>(std::llround(width / 64), 1) * 64};
  shape.c = shape.k * random.pick({1, 2, 2, 2, 2, 3, 4, 6}) / 2;
  const std::int64_t filter = random.pick({1, 3, 3, 3});
  set_filter(shape, filter, filter, filter > 1 && random.chance(0.12) ? 2 : 1, true);
  return shape;
}

// A last layer gives colours, classes or boxes, in any number.
Conv2dShape last_layer(const Picture& picture, Random& random) {
  Conv2dShape shape = draw_stage(picture, random).shape;
  shape.c = rounded_channels(random.log_uniform(32, 1024), random);
  shape.k = draw_size(random, 1, 300);
  const std::int64_t filter = random.pick({1, 3});
  set_filter(shape, filter, filter, 1, true);
  return shape;
}

// As in MobileNet, EfficientNet and ConvNeXt: few channels are expanded, filtered one by one, and projected back.
Conv2dShape mobile_layer(const Picture& picture, Random& random) {
  auto [shape, width, stride] = draw_stage(picture, random);
  const std::int64_t unit = random.chance(0.06) ? 2 : 8;
  const std::int64_t narrow = std::max<std::int64_t>(std::llround(width * 0.4 / static_cast<double>(unit)), 2) * unit;
  const std::int64_t wide = narrow * random.pick({1, 3, 4, 4, 6, 6});
  if (random.chance(0.5)) {
    shape.groups = shape.c = wide;
    shape.k = wide * (random.chance(0.02) ? 2 : 1);
    const std::int64_t side = random.pick({3, 3, 3, 3, 5, 5, 7});
    if (stride == 1 && side < 7 && random.chance(0.05)) shape.dilation_h = shape.dilation_w = 2;
    set_filter(shape, side, side, side == 7 ? 1 : stride, true);
    return shape;
  }
  std::tie(shape.c, shape.k) = random.chance(0.5) ? std::pair(narrow, wide) : std::pair(wide, narrow);
  if (random.chance(0.07)) shape.h = shape.w = 1;  // squeeze and excitation
  return shape;
}

// As in ResNeXt, RegNet and NFNet.
Conv2dShape grouped_layer(const Picture& picture, Random& random) {
  auto [shape, width, stride] = draw_stage(picture, random);
  const std::int64_t group = random.pick({4, 8, 8, 16, 16, 24, 32, 32, 48, 56, 64, 112, 128});
  shape.groups = std::max<std::int64_t>(std::llround(2 * width / static_cast<double>(group)), 2);
  shape.k = shape.c = shape.groups * group;
  set_filter(shape, 3, 3, stride, true);
  return shape;
}

Conv2dShape draw_layer(Random& random, bool for_training, bool is_depthwise) {
  for (;;) {
    const Picture picture = draw_picture(random);
    const double kind = random.uniform();
    const auto draw = kind < 0.08   ? first_layer
                      : kind < 0.6  ? dense_layer
                      : kind < 0.72 ? wide_layer
                      : kind < 0.74 ? last_layer
                      : kind < 0.95 ? mobile_layer
                                    : grouped_layer;
    Conv2dShape shape = draw(picture, random);
    if (is_depthwise && (shape.groups == 1 || shape.groups != shape.c)) continue;
    shape.n = random.pick(
        {1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 8, 8, 12, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128, 128, 256, 512});
    if (for_training && random.chance(0.6)) shape.n = random.pick({8, 16, 24, 32, 32, 48, 64, 64, 128, 256, 512});
    if (shape.h + 2 * shape.pad_h < shape.r || shape.w + 2 * shape.pad_w < shape.s) continue;
    const auto outputs = static_cast<double>(shape.n * shape.out_h() * shape.out_w() * shape.k);
    const auto inputs = static_cast<double>(shape.n * shape.h * shape.w * shape.c);
    const auto depth = static_cast<double>(shape.r * shape.s * shape.c) / static_cast<double>(shape.groups);
    if (2 * outputs * depth <= max_operations && inputs + outputs <= max_elements) return shape;
  }
}

}  // namespace

void conv2d_layers(Hook& hook) {
  Random random(hook.seed());
  const std::string_view direction =
      random.chance(0.6) ? "forward" : random.pick({"backward_data", "backward_weights"});
  // Depthwise layers share no schedule with the others, so they get more than their part of a network.
  const Conv2dShape shape = draw_layer(random, direction != "forward", Random(~hook.seed()).chance(0.1));
  const bool fused = random.chance(direction == "forward" ? 0.25 : direction == "backward_data" ? 0.04 : 0);
  // Each activation but ReLU, and each type, has binaries of its own. ReLU6 costs what ReLU does, and GELU about what
  // SiLU does, so only SiLU is drawn, and only in fp16.
  const bool is_gated = fused && direction == "forward" && random.chance(0.3);
  hook.set_word("direction", direction);
  for (const auto& [name, value] : size_fields<std::pair<const char*, std::int64_t>>(shape))
    hook.set_integer(name, value);
  set_integers(hook, {{"bias", fused},
                      {"relu", fused && !is_gated && random.chance(0.8)},
                      {"residual", fused && random.chance(0.4)},
                      {"alignment", draw_alignment(random, 2)}});
  hook.set_word("activation", is_gated ? "silu" : "none");
  hook.set_word("dtype", !is_gated && random.chance(0.05) ? "bf16" : "fp16");
}

}  // namespace foretune
