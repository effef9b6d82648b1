// How the code that PyTorch calls offers a convolution to the library. The two are compiled apart, perhaps with
// different C++ libraries, so only plain data passes between them.
#pragma once

#include <cstdint>

namespace foretune::python {

enum class Direction : std::int64_t { forward, backward_data, backward_weights };
enum class Activation : std::int64_t { none, relu, relu6, silu, gelu };
/// Why the library cannot run a convolution, whatever its sizes.
enum class Obstacle : std::int64_t { none, not_2d, not_half, not_channels_last, cudnn_is_off, unusual };

/// The sizes are those of `Conv2dShape`. A transposed convolution has those of the one that it transposes.
struct Convolution {
  std::int64_t n, c, h, w, k, r, s, pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, groups;
  std::int64_t is_bf16, is_transposed;
  Direction direction;
  std::int64_t has_bias, has_residual;
  Activation activation;
  /// In bytes, of the least aligned tensor, up to 16.
  std::int64_t alignment;
  std::int64_t is_deterministic;
  Obstacle obstacle;
};

enum class Answer : std::int32_t {
  declined,
  /// Until its binary is compiled.
  declined_for_now,
  taken,
  /// Without bias, residual and activation, which the caller applies.
  taken_bare,
};

struct Library {
  /// May set `warning` to a message for the user.
  Answer (*offer)(const Convolution* convolution, int gpu, void* stream, const char** warning);
  /// Launches what this thread's last offer took. The buffers are those of conv2d's spec. Returns whether it could.
  bool (*launch)(const void* const* buffers, int gpu, void* stream);
  /// PyTorch's `aoti_torch_get_current_cuda_stream`.
  std::int32_t (*current_stream)(std::int32_t gpu, void** stream);
};

}  // namespace foretune::python
