// The schedule for groups of up to sixteen channels and as many filters, on tensor cores, in the frame of rows.cuh.
// Sixteen channels are a *unit*, whose weights are a block-diagonal matrix for each tap. A warp's two sites of eight
// windows are the sixteen rows of a product.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/rows.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/mma.cuh"

constexpr int units = SLICE / 16;
static_assert(WINDOWS == 8 && warp_sites == 2);

// Four 8x8 matrices: the two sites for a unit's first eight channels, and then for the rest.
template <bool Transposed = false>
DEVICE void load_unit(u32 (&matrices)[4], const Column& of_lane, int unit) {
  load_matrices<Transposed>(matrices,
                            shared_address(&of_lane.at[threadIdx.x / 8 % 2][16 * unit + threadIdx.x / 16 % 2 * 8]));
}

// Of a weight in the slice's.
DEVICE int weight_index(int filter, int tap, int channel) { return (filter * taps + tap) * GROUP + channel % GROUP; }

// The right operands of all products. Columns are ordered so that a lane sums four neighbouring channels of a unit.
struct Weights {
  u32 at[taps][units][2][2];

  DEVICE explicit Weights(const Element* staged) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < 4 * units; ++i) {
      const int column = i / 4 * 16 + lane / 8 * 4 + i / 2 % 2 * 2 + lane / 4 % 2;
      const int depth = i / 4 * 16 + i % 2 * 8 + lane % 4 * 2;
#pragma unroll
      for (int tap = 0; tap < taps; ++tap) {
        u32 pair = 0;
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          const int index = upsamples ? weight_index(depth + j, tap, column) : weight_index(column, tap, depth + j);
          if ((depth + j) / GROUP == column / GROUP) pair |= u32{staged[index].bits} << 16 * j;
        }
        at[tap][i / 4][i / 2 % 2][i % 2] = pair;
      }
    }
  }
};

// The sums of one row of windows.
struct RunSums {
  float at[result_step][result_step][units][2][4];

  template <bool Fused>
  DEVICE void store(const Epilogue& epilogue, const Sliding& sliding, const Site (&sites)[2], int row,
                    int first_channel) const {
    const Shape& shape = epilogue.shape;
#pragma unroll
    for (int i = 0; i < 2 * result_step * result_step; ++i) {
      const Site& site = sites[i % 2];
      const u32 y = site.result_y(shape, row, i / 2 / result_step);
      const u32 x = site.result_x(shape, threadIdx.x % 32 / 4, i / 2 % result_step);
      const u32 pixel = (site.image * sliding.result_h + y) * sliding.result_w + x;
#pragma unroll
      for (int unit = 0; unit < units; ++unit) {
        const auto& own = at[i / 2 / result_step][i / 2 % result_step][unit];
        float values[4] = {own[0][i % 2 * 2], own[0][i % 2 * 2 + 1], own[1][i % 2 * 2], own[1][i % 2 * 2 + 1]};
        const int channel = first_channel + 16 * unit + threadIdx.x % 4 * 4;
        if (y < sliding.result_h && x < sliding.result_w && channel < shape.source_pitch)
          epilogue.finish<Fused>(values, pixel * shape.source_pitch + channel, channel);
      }
    }
  }
};

// Forward and backward_data.
extern "C" __global__ void __launch_bounds__(32 * warps)
    conv2d_grouped(const Element* source, const Element* factor, Element* result, const Element* bias,
                   const Element* residual, const __grid_constant__ Sliding sliding,
                   const __grid_constant__ Shape shape) {
  extern __shared__ SlidingMemory memory[];
  const auto [job, slice] = sliding.slices.divide(blockIdx.x);
  copy_weights(*memory, shape, factor, slice * SLICE);
  const Slide slide(shape, sliding, *memory, source, nullptr, job, slice * SLICE);
  const Site sites[2] = {{sliding, slide.band.first_site}, {sliding, slide.band.first_site + 1}};
  wait_for_weights();
  const Weights weights(memory->weights);

  // Products are cheap here, so rows outside the band are summed too, and dropped.
  RunSums sums[live_rows + 1] = {};
  const Epilogue epilogue{shape, result, bias, residual};
  slide.run([&](const Stage& stage, int step) {
#pragma unroll
    for (int live = 0; live < live_rows; ++live) sums[live] = sums[live + 1];
#pragma unroll
    for (int each = 0; each < STRIDE * FILTER_W * units; ++each) {
      const int part = each / units / FILTER_W;
      const int s = each / units % FILTER_W;
      const int unit = each % units;
      u32 a[4];
      load_unit(a, stage.under(part % source_step, source_column(threadIdx.x % 8, s)), unit);
#pragma unroll
      for (int i = 0; i < 2 * live_rows; ++i) {
        const int r = tap_row(i / 2, part);
        if (r >= FILTER_H) continue;
        const u32(&b)[2] = weights.at[r * FILTER_W + s][unit][i % 2];
        mma<Element>(sums[i / 2].at[part % result_step][s % result_step][unit][i % 2], a, b[0], b[1]);
      }
    }
    const int row = Band::row_at(step, 0);
    if (!slide.band.has(row)) return;
    if (epilogue.is_fused()) return sums[0].store<true>(epilogue, sliding, sites, row, slice * SLICE);
    sums[0].store<false>(epilogue, sliding, sites, row, slice * SLICE);
  });
}

// backward_weights. The depth is the sixteen windows. A slice's jobs are dealt out to `parts` blocks.
extern "C" __global__ void __launch_bounds__(32 * warps)
    conv2d_grouped_weights(const Element* input, const Element* gradient, float* partials, const int result_size,
                           const int parts, const __grid_constant__ Sliding sliding,
                           const __grid_constant__ Shape shape) {
  extern __shared__ SlidingMemory memory[];
  let_next_launch_start();
  const auto [own_part, slice] = sliding.slices.divide(blockIdx.x);
  float sums[taps][units][2][4] = {};
  u32 above[live_rows][units][4] = {};
  for (int job = own_part; job < sliding.jobs; job += parts) {
    const Slide slide(shape, sliding, *memory, input, gradient, job, slice * SLICE);
    slide.run([&](const Stage& stage, int step) {
#pragma unroll
      for (int unit = 0; unit < units; ++unit) {
#pragma unroll
        for (int i = 0; i < 4 * (live_rows - 1); ++i) above[i / 4][unit][i % 4] = above[i / 4 + 1][unit][i % 4];
        load_unit<true>(above[live_rows - 1][unit], stage.above(threadIdx.x % 8), unit);
        u32 b[source_step * FILTER_W][4];
#pragma unroll
        for (int tap = 0; tap < source_step * FILTER_W; ++tap)
          load_unit<true>(b[tap], stage.under(tap / FILTER_W, source_column(threadIdx.x % 8, tap % FILTER_W)), unit);
#pragma unroll
        for (int live = 0; live < live_rows; ++live) {
          if (!slide.band.has(Band::row_at(step, live))) continue;
          const u32(&own)[4] = above[live][unit];
#pragma unroll
          for (int i = 0; i < 2 * source_step * FILTER_W; ++i) {
            const int r = tap_row(live, i / 2 / FILTER_W);
            if (r < FILTER_H)
              mma<Element>(sums[r * FILTER_W + i / 2 % FILTER_W][unit][i % 2], {own[0], own[2], own[1], own[3]},
                           b[i / 2][i % 2 * 2], b[i / 2][i % 2 * 2 + 1]);
          }
        }
      }
    });
  }

  __syncthreads();
  auto& gradients = *reinterpret_cast<SliceGradients*>(memory);
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < 8 * units; ++i) {
    const int filter = i / 8 * 16 + i / 2 % 2 * 8 + lane / 4;
    const int channel = i / 8 * 16 + i / 4 % 2 * 8 + lane % 4 * 2 + i % 2;
    if (filter / GROUP != channel / GROUP) continue;
#pragma unroll
    for (int tap = 0; tap < taps; ++tap)
      gradients.at[threadIdx.x / 32][weight_index(filter, tap, channel)] = sums[tap][i / 8][i / 4 % 2][i % 4];
  }
  gradients.add_up(partials + static_cast<i64>(own_part) * result_size, shape, slice * SLICE);
}
