// The schedule for small forward problems, whose time is a few trips to memory. Operands go from global memory
// straight into registers, with all loads in flight at once. Every warp owns the block's whole tile, over its own
// steps of the depth.
//
// A lane loads eight neighbouring numbers. That is not the order which the tensor cores expect, but it is the same
// for both operands, so the products are right.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/device/barrier.cuh"
#include "kernels/device/cluster.cuh"
#include "kernels/device/mma.cuh"

constexpr int lane_rows = TILE_M / 8;
constexpr int lane_columns = TILE_N / 8;
constexpr int chunks = TILE_K / 32;
// A slot is eight rows by sixteen columns of sums: four neighbouring columns for each lane.
constexpr int slots = lane_rows * lane_columns / 2;

using Sums = float[TILE_M / 16][lane_columns][4];

DEVICE void multiply(Sums& sums, const Shape& shape, const Element* input, const Element* weights, int first_row,
                     int first_column, int first_step, int step_stride) {
  const int line = threadIdx.x % 32 / 4;
  Shape::Window windows[lane_rows];
  u32 corners[lane_rows];
  u32 filters[lane_columns];
  // Rows and columns past the end repeat the last one, and are never stored.
#pragma unroll
  for (int n = 0; n < lane_columns; ++n)
    filters[n] =
        smaller(first_column + n / 2 * 16 + line / 2 * 4 + n % 2 * 2 + line % 2, shape.columns - 1) * shape.depth;
#pragma unroll
  for (int m = 0; m < lane_rows; ++m) {
    windows[m] = shape.window(smaller(first_row + 8 * m + line, shape.rows - 1));
    corners[m] = shape.source_offset(windows[m].image, windows[m].top, windows[m].left);
  }

#pragma unroll 1
  for (int start = first_step * TILE_K; start < shape.depth; start += step_stride * TILE_K) {
    uint4 a[chunks][lane_rows];
    uint4 b[chunks][lane_columns];
#pragma unroll
    for (int i = 0; i < chunks; ++i) {
      const int position = start + 32 * i + threadIdx.x % 4 * 8;
      const bool in_depth = position < shape.depth;
#pragma unroll
      for (int n = 0; n < lane_columns; ++n) b[i][n] = load_or_zero(weights + (filters[n] + position), in_depth);
      const auto [tap, channel] = shape.source_channels.divide(position);
      const auto [r, s] = shape.s.divide(tap);
      const int down = r * shape.dilation_h - shape.pad_h;
      const int across = s * shape.dilation_w - shape.pad_w;
      const u32 offset = POINTWISE ? position : shape.source_offset(0, down, across) + channel;
#pragma unroll
      for (int m = 0; m < lane_rows; ++m) {
        const bool inside = POINTWISE || shape.in_source(windows[m].top + down, windows[m].left + across);
        a[i][m] = load_or_zero(input + (corners[m] + offset), in_depth && inside);
      }
    }
#pragma unroll
    for (int i = 0; i < chunks; ++i) {
#pragma unroll
      for (int each = 0; each < TILE_M / 16 * lane_columns; ++each) {
        const int m = each / lane_columns;
        const int n = each % lane_columns;
        const uint4& upper = a[i][2 * m];
        const uint4& lower = a[i][2 * m + 1];
        mma<Element>(sums[m][n], {upper.x, lower.x, upper.y, lower.y}, b[i][n].x, b[i][n].y);
        mma<Element>(sums[m][n], {upper.z, lower.z, upper.w, lower.w}, b[i][n].z, b[i][n].w);
      }
    }
  }
}

// In a cluster, a block sends each slot to the block that owns it. Without the bound of one block, the compiler
// delays loads to save registers.
extern "C" __global__ void __launch_bounds__(WARPS * 32, 1)
    conv2d_direct(const Element* input, const Element* weights, Element* output, const Element* bias,
                  const Element* residual, const __grid_constant__ Shape shape) {
  using Slot = Vector<float, 4>[32];
  extern __shared__ __align__(16) Slot spilled[];
  Slot* inbox = spilled + WARPS * slots;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const int parts = CLUSTERED ? gridDim.z : 1;
  const int part = CLUSTERED ? blockIdx.z : 0;
  const Barrier received{shared_address(inbox + slots + parts)};
  if constexpr (CLUSTERED) {
    if (threadIdx.x == 0) {
      received.initialise(1);
      received.arrive_expecting(ceil_div(slots - part, parts) * parts * sizeof(Slot));
      publish_barriers();
    }
    cluster_arrive();
  }

  Sums sums = {};
  multiply(sums, shape, input, weights, blockIdx.x * TILE_M, blockIdx.y * TILE_N, part * WARPS + warp, parts * WARPS);
#pragma unroll
  for (int slot = 0; slot < slots; ++slot) {
    const int row = slot / (TILE_N / 16);
    const float* left = sums[row / 2][slot % (TILE_N / 16) * 2] + row % 2 * 2;
    const float* right = sums[row / 2][slot % (TILE_N / 16) * 2 + 1] + row % 2 * 2;
    spilled[warp * slots + slot][lane] = {left[0], left[1], right[0], right[1]};
  }
  __syncthreads();

  const Epilogue epilogue{shape, output, bias, residual};
  const auto store = [&](int slot, float(&values)[4]) {
    epilogue.store_wide(values, blockIdx.x * TILE_M + slot / (TILE_N / 16) * 8 + lane / 4,
                        blockIdx.y * TILE_N + slot % (TILE_N / 16) * 16 + lane % 4 * 4);
  };
  if (CLUSTERED) cluster_wait();
#pragma unroll 1
  for (int slot = warp; slot < slots; slot += WARPS) {
    float values[4] = {};
#pragma unroll
    for (int other = 0; other < WARPS; ++other)
      add_vector(values, load_vector<4>(spilled[other * slots + slot][lane].at));
    if constexpr (CLUSTERED) {
      send_to_block(slot % parts, shared_address(&inbox[slot - slot % parts + part][lane]), received.address, values);
    } else {
      store(slot, values);
    }
  }
  if constexpr (CLUSTERED) {
    received.wait(0);
#pragma unroll 1
    for (int slot = warp * parts + part; slot < slots; slot += WARPS * parts) {
      float values[4] = {};
      for (int other = 0; other < parts; ++other)
        add_vector(values, load_vector<4>(inbox[slot - part + other][lane].at));
      store(slot, values);
    }
  }
}
