#pragma once

#include "foretune/gpu.hpp"

namespace foretune {

/// The input is [batch][channels][length], the filters are [channels][taps], and the output is
/// [batch][channels][out_length]. With one channel, a batch of signals shares one filter.
struct Conv1dShape {
  std::int64_t batch = 1;
  std::int64_t channels = 1;
  std::int64_t length = 0;
  /// Up to 128.
  std::int64_t taps = 0;
  /// Zeros at either end. A causal convolution has taps - 1 on the left.
  std::int64_t pad_left = 0;
  std::int64_t pad_right = 0;
  /// fp16 or bf16.
  DataType dtype = DataType::fp16;

  std::int64_t out_length() const { return length + pad_left + pad_right - taps + 1; }
};

/// output[i] is the sum of filter[j] * input[i + j - pad_left], in fp32. On tensor cores an infinity or a NaN can spoil
/// outputs up to 40 places beyond those that depend on it. Throws InputError for an impossible shape.
void conv1d(const void* input, const void* filters, void* output, const Conv1dShape& shape, Stream stream = nullptr);

/// Does ahead of time all that the first call with this shape and 16-byte aligned tensors would, except launch.
Choice prepare_conv1d(const Conv1dShape& shape);

}  // namespace foretune
