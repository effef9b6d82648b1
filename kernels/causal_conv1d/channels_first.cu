// A warp owns a span of one signal, and a lane eight neighbours of each 256 samples. The few that it needs on either
// side are another lane's, so they come from L1. A span starts where the packed tensors are aligned.
#include "kernels/causal_conv1d/window.cuh"

constexpr int halo = TAPS <= 5 ? 4 : 8;

// What lies outside the signal reads as zero.
template <int Count>
DEVICE Vector<Element, Count> load(const Element* signal, int first, const Shape& shape) {
  const bool is_whole = first >= 0 && first + Count <= shape.length;
  if (!RAGGED || (is_whole && shape.is_wide)) return load_vector_or_zero<Count>(signal + first, is_whole);
  Vector<Element, Count> samples;
#pragma unroll
  for (int i = 0; i < Count; ++i)
    samples.at[i] = load_vector_or_zero<1>(signal + (first + i), static_cast<u32>(first + i) < shape.length).at[0];
  return samples;
}

DEVICE void store(Element* signal, int first, const Shape& shape, const float (&values)[8]) {
  if (first >= 0 && first + 8 <= shape.length && shape.is_wide) return store_vector(signal + first, values);
#pragma unroll
  for (int i = 0; i < (RAGGED ? 8 : 0); ++i) {
    if (static_cast<u32>(first + i) < shape.length) signal[first + i] = from_float<Element>(values[i]);
  }
}

struct Chunk {
  Vector<Element, 8> own, gradients;
  Vector<Element, halo> before, after, later_gradients;

  DEVICE void fill(const Element* input, const Element* gradient, int first, const Shape& shape) {
    own = load<8>(input, first, shape);
    before = load<halo>(input, first - halo, shape);
    if (!BACKWARD) return;
    gradients = load<8>(gradient, first, shape);
    later_gradients = load<halo>(gradient, first + 8, shape);
    after = SILU ? load<halo>(input, first + 8, shape) : Vector<Element, halo>{};
  }

  DEVICE void slide(Window& window, float (&results)[8]) const {
#pragma unroll
    for (int i = 1 - TAPS; i < (BACKWARD ? 7 + TAPS : 8); ++i) {
      window.take(i < 0 ? before[halo + i] : i < 8 ? own[i] : after[i - 8]);
      if (i < 0) continue;
      const float value =
          BACKWARD ? window.back(i < 8 ? gradients[i] : later_gradients[i - 8], i < 8) : window.output();
      if (const int place = BACKWARD ? i + 1 - TAPS : i; place >= 0) results[place] = value;
    }
  }
};

extern "C" __global__ void __launch_bounds__(256)
    causal_conv1d_first(const Element* input, const Element* filters, const Element* biases, const Element* gradient,
                        Element* result, float* partials, const int jobs, const __grid_constant__ Shape shape) {
  if (BACKWARD) let_next_launch_start();
  const int job = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (job >= jobs) return;
  const auto [row, stretch] = shape.stretches.divide(job);
  const auto [sequence, channel] = shape.channels.divide(row);
  const i64 packed = static_cast<i64>(row) * shape.length;
  input += sequence * shape.sequence_pitch + channel * shape.line_pitch;
  const int begin = stretch * shape.span - (RAGGED && shape.is_wide ? packed % 8 : 0);
  const int end = smaller(begin + shape.span, shape.length);
  Window window;
  window.load(filters, biases, channel);
#pragma unroll 1
  for (int first = begin + threadIdx.x % 32 * 8; first < end; first += 256 * UNROLL) {
    Chunk chunks[UNROLL];
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) chunks[i].fill(input, gradient + packed, first + 256 * i, shape);
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
      float results[8];
      chunks[i].slide(window, results);
      store(result + packed, first + 256 * i, shape, results);
    }
  }

  if (!BACKWARD) return;
  partials +=
      ((static_cast<i64>(sequence) * shape.stretches.value + stretch) * shape.channels.value + channel) * (TAPS + 1);
#pragma unroll
  for (int i = 0; i <= TAPS; ++i) {
    float sum = window.sums[i];
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
    if (threadIdx.x % 32 == 0) partials[i] = sum;
  }
}
