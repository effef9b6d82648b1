#include "foretune/causal_conv1d.hpp"

#include <array>
#include <numeric>

#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"

namespace foretune {
namespace {

const Runner& causal_runner() {
  static const Runner& instance = Runner::builtin("causal_conv1d");
  return instance;
}

auto problem_of(const CausalConv1dShape& shape, bool with_biases, bool backward, std::int64_t pointer_alignment) {
  const std::int64_t line = shape.channels_last ? shape.channels : shape.length;
  const std::int64_t pitch_gap = shape.pitch > 0 ? shape.pitch - line : 0;
  const std::int64_t batch_gap = shape.batch_pitch > 0 ? shape.batch_pitch - shape.channels * shape.length : 0;
  return std::to_array<Field>({{"batch", shape.batch},
                               {"channels", shape.channels},
                               {"length", shape.length},
                               {"taps", shape.taps},
                               {"layout", shape.channels_last ? "channels_last" : "channels_first"},
                               {"direction", backward ? "backward" : "forward"},
                               {"dtype", to_string(shape.dtype)},
                               {"bias", with_biases},
                               {"silu", shape.silu},
                               {"alignment", std::gcd(pointer_alignment, 2 * std::gcd(pitch_gap, batch_gap))},
                               {"pitch", shape.pitch},
                               {"batch_pitch", shape.batch_pitch}});
}

void slide(const void* input, const void* filters, const void* biases, const void* gradient,
           const CausalConv1dGradients& results, const CausalConv1dShape& shape, bool backward, Stream stream) {
  const std::int64_t alignment = common_alignment(std::array<const void*, 3>{input, gradient, results.input});
  const std::array<const void*, 7> buffers = {
      input, filters, biases, gradient, results.input, results.filters, biases != nullptr ? results.biases : nullptr};
  causal_runner().launch(problem_of(shape, biases != nullptr, backward, alignment), buffers, stream);
}

}  // namespace

void causal_conv1d(const void* input, const void* filters, const void* biases, void* output,
                   const CausalConv1dShape& shape, Stream stream) {
  if (shape.batch != 0) slide(input, filters, biases, nullptr, {output}, shape, false, stream);
}

void causal_conv1d_backward(const void* input, const void* filters, const void* biases, const void* output_gradient,
                            const CausalConv1dGradients& gradients, const CausalConv1dShape& shape, Stream stream) {
  slide(input, filters, biases, output_gradient, gradients, shape, true, stream);
}

Choice prepare_causal_conv1d(const CausalConv1dShape& shape, bool with_biases, bool backward) {
  return causal_runner().prepare(problem_of(shape, with_biases, backward, 16));
}

}  // namespace foretune
