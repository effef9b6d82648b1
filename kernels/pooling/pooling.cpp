#include "kernels/pooling/pooling.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/launch/alignment.hpp"
#include "kernels/launch/helpers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::uint32_t warp_threads = 32;
constexpr std::uint32_t max_threads = 1024;
constexpr std::uint32_t pixels_per_thread = 4;
// About one for each multiprocessor of a large GPU.
constexpr std::uint32_t wanted_blocks = 128;

struct Pooler {
  Pooler(std::string_view name, const void* input, const void* output, const PoolingShape& shape)
      : width(shape.c % 8 == 0 && common_alignment(std::array{input, output}) == 16 ? 8 : 1),
        vectors(shape.c / width),
        function(
            helper_kernel("kernels/pooling/pooling.cu", concat(name, '<', to_string(shape.dtype), ", ", width, '>'))) {}

  int width;
  int vectors;
  const Function& function;
};

}  // namespace

void max_pool(const void* input, void* output, const PoolingShape& shape, const PoolingWindow& window, Stream stream) {
  const Pooler pooler("max_pool", input, output, shape);
  const int count = shape.n * window.out_h * window.out_w * pooler.vectors;
  pooler.function.launch(covering(count), stream, input, output, count, pooler.vectors, window);
}

void mean_of_pixels(const void* input, void* output, const PoolingShape& shape, int pixels, Stream stream) {
  const Pooler pooler("mean_of_pixels", input, output, shape);
  const auto vectors = static_cast<std::uint32_t>(pooler.vectors);
  const auto blocks = [&](std::uint32_t lanes) {
    return static_cast<std::uint32_t>(shape.n) * ((vectors + lanes - 1) / lanes);
  };
  std::uint32_t lanes = std::min(std::bit_ceil(vectors), warp_threads);
  while (lanes > 1 && blocks(lanes) < wanted_blocks) lanes /= 2;
  const std::uint32_t rows = std::clamp(std::bit_ceil(static_cast<std::uint32_t>(pixels) / pixels_per_thread),
                                        warp_threads / lanes, max_threads / lanes);
  pooler.function.launch({0, {blocks(lanes)}, {lanes, rows}}, stream, input, output, pixels, pooler.vectors);
}

}  // namespace foretune
