// A lane owns VECTOR channels, and slides along a span of one sequence. A block's warps have neighbouring spans of the
// same channels. UNROLL steps are on their way while the ones before them are worked on.
#include "kernels/causal_conv1d/window.cuh"

using Channels = Vector<Element, VECTOR>;

struct Steps {
  Channels samples[UNROLL], gradients[UNROLL];
};

DEVICE void slide(Window (&windows)[VECTOR], const Element* input, const Element* gradient, Element* result, int begin,
                  const Shape& shape) {
  const int end = smaller(begin + shape.span, shape.length);
  // An input's gradient is complete once the last output that reads it has passed.
  constexpr int lag = BACKWARD ? TAPS - 1 : 0;
  const u32 last_read = smaller(end + lag, shape.length);
  const i64 packed_pitch = shape.channels.value;
  const auto sample_at = [&](int time) {
    return load_vector_or_zero<VECTOR>(input + time * shape.line_pitch, static_cast<u32>(time) < last_read);
  };
  const auto steps_from = [&](int time) {
    Steps steps;
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
      steps.samples[i] = sample_at(time + i);
      if (BACKWARD)
        steps.gradients[i] = load_vector_or_zero<VECTOR>(gradient + (time + i) * packed_pitch, time + i < last_read);
    }
    return steps;
  };

  Channels before[TAPS];
#pragma unroll
  for (int i = 1; i < TAPS; ++i) before[i] = sample_at(begin - TAPS + i);
  Steps ahead = steps_from(begin);
#pragma unroll
  for (int i = VECTOR; i < TAPS * VECTOR; ++i) windows[i % VECTOR].take(before[i / VECTOR][i % VECTOR]);
#pragma unroll 1
  for (int first = begin; first < end + lag; first += UNROLL) {
    const Steps steps = ahead;
    ahead = steps_from(first + UNROLL);
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
      float values[VECTOR];
#pragma unroll
      for (int j = 0; j < VECTOR; ++j) {
        windows[j].take(steps.samples[i][j]);
        values[j] = BACKWARD ? windows[j].back(steps.gradients[i][j], first + i < end) : windows[j].output();
      }
      const int time = first + i - lag;
      if (time >= begin && time < end) store_vector(result + time * packed_pitch, values);
    }
  }
}

extern "C" __global__ void __launch_bounds__(256)
    causal_conv1d_last(const Element* input, const Element* filters, const Element* biases, const Element* gradient,
                       Element* result, float* partials, const __grid_constant__ Shape shape) {
  constexpr int slice_sums = 32 * VECTOR * (TAPS + 1);
  extern __shared__ float warp_sums[][slice_sums];
  if (BACKWARD) let_next_launch_start();
  const auto [part, slice] = shape.slices.divide(blockIdx.x);
  const auto [sequence, stretch] = shape.stretches.divide(part);
  const int channel = (32 * slice + threadIdx.x) * VECTOR;
  const int begin = (stretch * blockDim.y + threadIdx.y) * shape.span;
  Window windows[VECTOR];
  if (channel < shape.channels.value && begin < shape.length) {
#pragma unroll
    for (int j = 0; j < VECTOR; ++j) windows[j].load(filters, biases, channel + j);
    const i64 packed = static_cast<i64>(sequence) * shape.length * shape.channels.value + channel;
    slide(windows, input + (sequence * shape.sequence_pitch + channel), gradient + packed, result + packed, begin,
          shape);
  }

  if (!BACKWARD) return;
#pragma unroll
  for (int i = 0; i < slice_sums / 32; ++i)
    warp_sums[threadIdx.y][threadIdx.x * slice_sums / 32 + i] = windows[i / (TAPS + 1)].sums[i % (TAPS + 1)];
  __syncthreads();
  const int all = shape.channels.value * (TAPS + 1);
  for (int i = 32 * threadIdx.y + threadIdx.x; i < smaller(slice_sums, all - slice * slice_sums);
       i += 32 * blockDim.y) {
    float total = 0;
    for (int warp = 0; warp < blockDim.y; ++warp) total += warp_sums[warp][i];
    partials[static_cast<i64>(part) * all + slice * slice_sums + i] = total;
  }
}
