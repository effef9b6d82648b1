#pragma once

#include <cstdint>

#include "foretune/gpu.hpp"

namespace foretune {

/// The input is [n][h][w][c], the weights are [k][r][s][c / groups], and the output is [n][out_h][out_w][k].
struct Conv2dShape {
  std::int64_t n = 1;
  std::int64_t c = 0;
  std::int64_t h = 0;
  std::int64_t w = 0;
  std::int64_t k = 0;
  std::int64_t r = 1;
  std::int64_t s = 1;
  std::int64_t pad_h = 0;
  std::int64_t pad_w = 0;
  std::int64_t stride_h = 1;
  std::int64_t stride_w = 1;
  std::int64_t dilation_h = 1;
  std::int64_t dilation_w = 1;
  std::int64_t groups = 1;
  /// fp16 or bf16. Sums are fp32.
  DataType dtype = DataType::fp16;

  std::int64_t out_h() const { return (h + 2 * pad_h - dilation_h * (r - 1) - 1) / stride_h + 1; }
  std::int64_t out_w() const { return (w + 2 * pad_w - dilation_w * (s - 1) - 1) / stride_w + 1; }
};

/// `gelu` is the exact form, by erf, to within 4e-6.
enum class Conv2dActivation : std::uint8_t { none, relu, relu6, silu, gelu };

/// output = activation(convolution + bias + residual), each part if given.
struct Conv2dEpilogue {
  /// One for each of the output's channels, of the shape's type.
  const void* bias = nullptr;
  /// Shaped like the output. It may be the output itself.
  const void* residual = nullptr;
  /// The same as `Conv2dActivation::relu`. Beside another activation it is an error.
  bool relu = false;
  Conv2dActivation activation = Conv2dActivation::none;
};

/// Predicts the fastest configuration and launches it. The first call with a configuration compiles it, or reads it
/// from the cache on disk. Throws InputError for an impossible shape.
void conv2d(const void* input, const void* weights, void* output, const Conv2dShape& shape, Stream stream = nullptr,
            const Conv2dEpilogue& epilogue = {});

/// The transposed convolution, which is `conv2d_backward_data` with an epilogue. `shape` is that of the convolution
/// which it transposes: `input` is [n][out_h][out_w][k], `weights` are [k][r][s][c / groups], and `output` is
/// [n][h][w][c]. Where a stride lets several h and w fit, they stand for PyTorch's `output_padding`.
void conv2d_transposed(const void* input, const void* weights, void* output, const Conv2dShape& shape,
                       Stream stream = nullptr, const Conv2dEpilogue& epilogue = {});

/// The gradients of the input and of the weights, each shaped like what it belongs to. They are written, not added to.
void conv2d_backward_data(const void* output_gradient, const void* weights, void* input_gradient,
                          const Conv2dShape& shape, Stream stream = nullptr);
void conv2d_backward_weights(const void* input, const void* output_gradient, void* weight_gradient,
                             const Conv2dShape& shape, Stream stream = nullptr);

enum class Conv2dDirection : std::uint8_t { forward, backward_data, backward_weights };

/// Does ahead of time all that the first call with this shape and 16-byte aligned tensors would, except launch.
Choice prepare_conv2d(const Conv2dShape& shape, const Conv2dEpilogue& epilogue = {},
                      Conv2dDirection direction = Conv2dDirection::forward);

}  // namespace foretune
