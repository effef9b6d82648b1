// The schedule for groups of one channel, on CUDA cores, in the frame of rows.cuh. A lane owns WIDTH channels of one
// site. It keeps their weights in registers, and converts each pixel to fp32 once.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/rows.cuh"
#include "kernels/device/dependent_launch.cuh"

DEVICE int lane_channel() { return threadIdx.x % site_lanes * WIDTH; }

template <int Count>
DEVICE void convert(float (&values)[Count][WIDTH], const Column& first) {
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const auto pixel = load_vector<WIDTH>(&(&first)[i].at[threadIdx.x % 32 / site_lanes][lane_channel()]);
#pragma unroll
    for (int o = 0; o < WIDTH; ++o) values[i][o] = pixel[o];
  }
}

struct SourceRows {
  float at[source_step][source_columns][WIDTH];

  DEVICE explicit SourceRows(const Stage& stage) {
#pragma unroll
    for (int row = 0; row < source_step; ++row) convert(at[row], stage.under(row, 0));
  }
};

// The sums of one row of windows.
struct RunSums {
  float at[result_step][WINDOWS * result_step][WIDTH];

  DEVICE void add(const SourceRows& rows, const float (&weights)[WIDTH * taps], int live) {
#pragma unroll
    for (int tap = 0; tap < STRIDE * FILTER_W; ++tap) {
      const int part = tap / FILTER_W;
      const int r = tap_row(live, part);
      const int s = tap % FILTER_W;
#pragma unroll
      for (int each = 0; each < (r < FILTER_H ? WINDOWS * WIDTH : 0); ++each) {
        const int i = each % WINDOWS;
        const int o = each / WINDOWS;
        at[part % result_step][i * result_step + s % result_step][o] +=
            rows.at[part % source_step][source_column(i, s)][o] * weights[o * taps + r * FILTER_W + s];
      }
    }
  }

  template <bool Fused>
  DEVICE void store(const Epilogue& epilogue, const Sliding& sliding, const Site& site, int row, int channel) {
    const Shape& shape = epilogue.shape;
#pragma unroll
    for (int part = 0; part < result_step; ++part) {
      const u32 y = site.result_y(shape, row, part);
      const u32 width = y < sliding.result_h && channel < shape.source_pitch ? sliding.result_w : 0;
      const u32 line = (site.image * sliding.result_h + y) * sliding.result_w * shape.source_pitch + channel;
#pragma unroll
      for (int i = 0; i < WINDOWS * result_step; ++i) {
        const u32 x = site.result_x(shape, i / result_step, i % result_step);
        if (x < width) epilogue.finish<Fused>(at[part][i], line + x * shape.source_pitch, channel);
      }
    }
  }
};

// Forward and backward_data.
extern "C" __global__ void __launch_bounds__(32 * warps)
    conv2d_depthwise(const Element* source, const Element* factor, Element* result, const Element* bias,
                     const Element* residual, const __grid_constant__ Sliding sliding,
                     const __grid_constant__ Shape shape) {
  extern __shared__ SlidingMemory memory[];
  const auto [job, slice] = sliding.slices.divide(blockIdx.x);
  const int channel = slice * SLICE + lane_channel();
  copy_weights(*memory, shape, factor, slice * SLICE);
  const Slide slide(shape, sliding, *memory, source, nullptr, job, slice * SLICE);
  const auto biases = load_vector_or_zero<WIDTH>(bias + channel, bias != nullptr && channel < shape.source_pitch);
  wait_for_weights();
  float weights[WIDTH * taps];
#pragma unroll
  for (int i = 0; i < taps; ++i) {
    const auto loaded = load_vector<WIDTH>(memory->weights + lane_channel() * taps + i * WIDTH);
#pragma unroll
    for (int o = 0; o < WIDTH; ++o) weights[i * WIDTH + o] = loaded[o];
  }

  // A row's sums move down by one place in each step, which costs nothing as part of its first multiply-add.
  RunSums sums[live_rows + 1] = {};
#pragma unroll
  for (int i = 0; i < sizeof(RunSums) / sizeof(float); ++i) (&sums[live_rows].at[0][0][0])[i] = biases[i % WIDTH];
  const Epilogue epilogue{shape, result, nullptr, residual};
  slide.run([&](const Stage& stage, int step) {
    const SourceRows rows(stage);
#pragma unroll
    for (int live = 0; live < live_rows; ++live) {
      const int row = Band::row_at(step, live);
      if (!slide.band.has(row)) continue;
      sums[live] = sums[live + 1];
      sums[live].add(rows, weights, live);
      if (live > 0) continue;
      if (epilogue.is_fused()) {
        sums[0].store<true>(epilogue, sliding, slide.site, row, channel);
      } else {
        sums[0].store<false>(epilogue, sliding, slide.site, row, channel);
      }
    }
  });
}

// backward_weights. A slice's jobs are dealt out to `parts` blocks.
extern "C" __global__ void __launch_bounds__(32 * warps)
    conv2d_depthwise_weights(const Element* input, const Element* gradient, float* partials, const int result_size,
                             const int parts, const __grid_constant__ Sliding sliding,
                             const __grid_constant__ Shape shape) {
  extern __shared__ SlidingMemory memory[];
  let_next_launch_start();
  const auto [own_part, slice] = sliding.slices.divide(blockIdx.x);
  float sums[WIDTH * taps] = {};
  float above[live_rows][WINDOWS][WIDTH] = {};
  for (int job = own_part; job < sliding.jobs; job += parts) {
    const Slide slide(shape, sliding, *memory, input, gradient, job, slice * SLICE);
    slide.run([&](const Stage& stage, int step) {
      const SourceRows rows(stage);
#pragma unroll
      for (int live = 0; live < live_rows; ++live) {
        if (!slide.band.has(Band::row_at(step, live))) continue;
        if (live == live_rows - 1) convert(above[live], stage.above(0));
#pragma unroll
        for (int i = 0; i < WINDOWS; ++i) {
#pragma unroll
          for (int o = 0; o < WIDTH; ++o) {
            if (live < live_rows - 1) above[live][i][o] = above[live + 1][i][o];
#pragma unroll
            for (int tap = 0; tap < source_step * FILTER_W; ++tap) {
              const int r = tap_row(live, tap / FILTER_W);
              const int s = tap % FILTER_W;
              if (r < FILTER_H)
                sums[o * taps + r * FILTER_W + s] +=
                    above[live][i][o] * rows.at[tap / FILTER_W][source_column(i, s)][o];
            }
          }
        }
      }
    });
  }

  __syncthreads();
  auto& gradients = *reinterpret_cast<SliceGradients*>(memory);
#pragma unroll
  for (int i = 0; i < WIDTH * taps; ++i) {
#pragma unroll
    for (int distance = site_lanes; distance < 32; distance *= 2) sums[i] += __shfl_xor_sync(~0U, sums[i], distance);
    if (threadIdx.x % 32 < site_lanes) gradients.at[threadIdx.x / 32][lane_channel() * taps + i] = sums[i];
  }
  gradients.add_up(partials + static_cast<i64>(own_part) * result_size, shape, slice * SLICE);
}
