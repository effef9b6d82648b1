#pragma once

#include "foretune/gpu.hpp"

namespace foretune {

/// The input and the output are [batch][channels][length] or, with channels last, [batch][length][channels]. The
/// filters are [channels][taps], and the biases [channels].
struct CausalConv1dShape {
  std::int64_t batch = 1;
  std::int64_t channels = 0;
  std::int64_t length = 0;
  /// Up to 8.
  std::int64_t taps = 4;
  bool channels_last = false;
  bool silu = false;
  /// fp16 or bf16. Sums are fp32.
  DataType dtype = DataType::fp16;
  /// Only the input may be a slice. These are the elements from one of its innermost lines to the next, and from one
  /// sequence to the next; 0 if they follow each other.
  std::int64_t pitch = 0;
  std::int64_t batch_pitch = 0;
};

/// output[t] is the bias plus the sum of filter[j] * input[t + j - taps + 1], and then SiLU if the shape says so.
/// `biases` may be null. Throws InputError for an impossible shape.
void causal_conv1d(const void* input, const void* filters, const void* biases, void* output,
                   const CausalConv1dShape& shape, Stream stream = nullptr);

/// They are written, not added to. That of the biases is needed only if there are any.
struct CausalConv1dGradients {
  void* input = nullptr;
  void* filters = nullptr;
  void* biases = nullptr;
};

/// All three gradients in one pass, which computes the sums under SiLU again. There must be a sequence.
void causal_conv1d_backward(const void* input, const void* filters, const void* biases, const void* output_gradient,
                            const CausalConv1dGradients& gradients, const CausalConv1dShape& shape,
                            Stream stream = nullptr);

/// Does ahead of time all that the first call with this shape and 16-byte aligned tensors would, except launch.
Choice prepare_causal_conv1d(const CausalConv1dShape& shape, bool with_biases = true, bool backward = false);

}  // namespace foretune
