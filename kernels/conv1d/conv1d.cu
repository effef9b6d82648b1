// A warp owns a span of one signal's outputs, and works alone. It copies the samples under them in whole aligned
// chunks. The span starts where the output is aligned too; the `lead` of samples that this puts before the first
// window becomes zeros at the start of the filter.
#include "kernels/conv1d/toeplitz.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/divisor.cuh"
#include "kernels/device/vectors.cuh"

enum Schedule { plain, dense, sparse };
constexpr int filter_size = filter_margin + 16 * STEPS + 16;

struct Shape {
  int jobs, length, out_length, taps, pad_left, span, warp_bytes;
  Divisor spans, channels;
};

// The products read every other chunk, which this spreads over all banks.
DEVICE int chunk_place(int chunk) { return chunk ^ (chunk >> 3 & 1); }

struct Span {
  const uint4* samples;
  const u16* filter;
  int lead, taps;
  // Its first output, and which of them exist.
  Element* outputs;
  int begin, end;

  template <int Count>
  DEVICE void store(const float (&values)[Count], int at, bool is_inside) const {
    if (is_inside || (at >= begin && at + Count <= end)) return store_vector(outputs + at, values);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (at + i >= begin && at + i < end) outputs[at + i] = from_float<Element>(values[i]);
    }
  }
};

DEVICE void wait_for_samples() {
  wait_for_copies<0>();
  __syncwarp();
}

template <typename Band>
DEVICE void convolve_on_tensor_cores(const Span& span) {
  const Band band(span.filter);
  const int steps = Band::steps_for(span.lead + span.taps);
  const int lane = threadIdx.x % 32;
  const int first_chunk = 2 * (lane % 8 / 2 + lane % 2 * 4) + lane / 8;
  wait_for_samples();
#pragma unroll 2
  for (int first = 0; first < span.end; first += 128) {
    Signal signal;
#pragma unroll
    for (int i = 0; i < STEPS + (SCHEDULE == sparse); i += 2)
      load_matrices(reinterpret_cast<u32(&)[4]>(signal[i]),
                    shared_address(span.samples + chunk_place(first_chunk + 2 * i)) + 2 * first);
    float sums[4] = {};
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (step + 1 < STEPS || steps == STEPS) band.multiply(sums, signal, step);
    }
    const int at = first + lane % 4 * 16 + lane / 4 * 2;
    const bool is_inside = first >= span.begin && first + 128 <= span.end;
    span.store<2>({sums[0], sums[2]}, at, is_inside);
    span.store<2>({sums[1], sums[3]}, at + 64, is_inside);
  }
}

// A lane owns eight outputs, and takes the taps eight at a time.
DEVICE void convolve_plainly(const Span& span) {
  using Eight = Vector<Element, 8>;
  wait_for_samples();
  for (int at = threadIdx.x % 32 * 8; at < span.end; at += 256) {
    float sums[8] = {};
    for (int first = 0; first < span.lead + span.taps; first += 8) {
      const auto chunk = [&](int i) {
        return load_vector<8>(reinterpret_cast<const Element*>(span.samples + chunk_place((at + first) / 8 + i)));
      };
      const Eight halves[2] = {chunk(0), chunk(1)};
      const Eight taps = load_vector<8>(reinterpret_cast<const Element*>(span.filter + first));
      float window[15];
#pragma unroll
      for (int i = 0; i < 15; ++i) window[i] = halves[i / 8][i % 8];
#pragma unroll
      for (int tap = 0; tap < 8; ++tap) {
        if (static_cast<u32>(first + tap - span.lead) >= span.taps) continue;
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[i] += taps[tap] * window[tap + i];
      }
    }
    span.store(sums, at, false);
  }
}

extern "C" __global__ void __launch_bounds__(256)
    conv1d(const Element* input, const u16* filters, Element* output, const Shape shape) {
  extern __shared__ __align__(128) char shared[];
  const int lane = threadIdx.x % 32;
  const int job = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (job >= shape.jobs) return;
  const auto [row, index] = shape.spans.divide(job);
  input += static_cast<i64>(row) * shape.length;
  output += static_cast<i64>(row) * shape.out_length;
  const int origin = index * shape.span - static_cast<int>(reinterpret_cast<u64>(output) / 2 % 8);
  const int lead = reinterpret_cast<u64>(input + (origin - shape.pad_left)) / 2 % 8;
  const int first_sample = origin - shape.pad_left - lead;
  const int end = smaller(shape.out_length - origin, shape.span);

  auto* samples = reinterpret_cast<uint4*>(shared + threadIdx.x / 32 * shape.warp_bytes);
  u16* filter = reinterpret_cast<u16*>(samples) + shape.warp_bytes / 2 - filter_size + filter_margin;
  filters += shape.channels.divide(row).remainder * static_cast<i64>(shape.taps);
  u16 taps[ceil_div(filter_size, 32)];
#pragma unroll
  for (int i = 0; i < ceil_div(filter_size, 32); ++i) {
    const u32 tap = 32 * i + lane - filter_margin - lead;
    taps[i] = tap < shape.taps ? __ldg(filters + tap) : 0;
  }
  // Samples that no output of this span needs become zeros, and are not read.
  const int needed_end = smaller(first_sample + end + lead + shape.taps - 1, shape.length);
  for (int chunk = lane; chunk < ceil_div(end, 128) * 16 + 2 * STEPS + 2; chunk += 32)
    copy_clipped_async(samples + chunk_place(chunk), input + (first_sample + 8 * chunk), first_sample + 8 * chunk,
                       needed_end);
  commit_copies();
#pragma unroll
  for (int i = 0; i < ceil_div(filter_size, 32); ++i) {
    if (32 * i + lane < filter_size) filter[32 * i + lane - filter_margin] = taps[i];
  }
  __syncwarp();

  const Span span{samples, filter, lead, shape.taps, output + origin, -origin, end};
  if constexpr (SCHEDULE == plain) convolve_plainly(span);
  if constexpr (SCHEDULE == dense) convolve_on_tensor_cores<DenseBand>(span);
  if constexpr (SCHEDULE == sparse) convolve_on_tensor_cores<SparseBand>(span);
}
