// The definitions of the output and of the gradients.
#include "kernels/device/numbers.cuh"

struct Sizes {
  i64 batch, channels, length, line_pitch, sequence_pitch, is_last;
};

struct Signal {
  const DTYPE *input, *filters, *biases, *gradient;
  Sizes z;
  i64 sequence, channel;

  DEVICE i64 packed(i64 time) const {
    return z.is_last ? (sequence * z.length + time) * z.channels + channel
                     : (sequence * z.channels + channel) * z.length + time;
  }
  DEVICE float sample(i64 time) const {
    const i64 place = z.is_last ? time * z.line_pitch + channel : channel * z.line_pitch + time;
    return time >= 0 ? to_float(input[sequence * z.sequence_pitch + place]) : 0;
  }
  DEVICE float tap(int i) const { return to_float(filters[channel * TAPS + i]); }

  DEVICE float sum(i64 time) const {
    float total = biases != nullptr ? to_float(biases[channel]) : 0;
    for (int i = 0; i < TAPS; ++i) total += tap(i) * sample(time - TAPS + 1 + i);
    return total;
  }
  DEVICE float gradient_of_sum(i64 time) const {
    if (time >= z.length) return 0;
    const float x = sum(time);
    const float sigmoid = 1 / (1 + expf(-x));
    return to_float(gradient[packed(time)]) * (SILU ? sigmoid + x * sigmoid * (1 - sigmoid) : 1);
  }
};

extern "C" __global__ void causal_conv1d_reference(const DTYPE* input, const DTYPE* filters, const DTYPE* biases,
                                                   const DTYPE* gradient, DTYPE* result, Sizes z) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 sequence = index / z.length / z.channels;
  if (sequence >= z.batch) return;
  const i64 time = (z.is_last ? index / z.channels : index) % z.length;
  const Signal signal{
      input, filters, biases, gradient, z, sequence, (z.is_last ? index : index / z.length) % z.channels};
  float value = 0;
  if (BACKWARD) {
    for (int i = 0; i < TAPS; ++i) value += signal.tap(i) * signal.gradient_of_sum(time + TAPS - 1 - i);
  } else {
    value = signal.sum(time);
    if (SILU) value /= 1 + expf(-value);
  }
  result[index] = from_float<DTYPE>(value);
}

// A column of threads owns a channel.
extern "C" __global__ void __launch_bounds__(1024)
    causal_conv1d_filters_reference(const DTYPE* input, const DTYPE* filters, const DTYPE* biases,
                                    const DTYPE* gradient, DTYPE* filter_gradient, DTYPE* bias_gradient, Sizes z) {
  __shared__ float shares[64][16][TAPS + 1];
  const i64 channel = blockIdx.x * 16 + threadIdx.x;
  double sums[TAPS + 1] = {};
  for (i64 sequence = 0; sequence < z.batch && channel < z.channels; ++sequence) {
    const Signal signal{input, filters, biases, gradient, z, sequence, channel};
    for (i64 time = threadIdx.y; time < z.length; time += 64) {
      const float above = signal.gradient_of_sum(time);
      for (int i = 0; i <= TAPS; ++i) sums[i] += above * (i < TAPS ? signal.sample(time - TAPS + 1 + i) : 1);
    }
  }
  for (int i = 0; i <= TAPS; ++i) shares[threadIdx.y][threadIdx.x][i] = sums[i];
  __syncthreads();
  if (threadIdx.y > TAPS || channel >= z.channels) return;
  double total = 0;
  for (const auto& share : shares) total += share[threadIdx.x][threadIdx.y];
  if (threadIdx.y < TAPS) filter_gradient[channel * TAPS + threadIdx.y] = from_float<DTYPE>(total);
  if (threadIdx.y == TAPS && bias_gradient != nullptr) bias_gradient[channel] = from_float<DTYPE>(total);
}
