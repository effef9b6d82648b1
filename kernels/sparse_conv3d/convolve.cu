// A block owns TILE_M rows by TILE_N filters. Its depth is the channels of those taps that any of its rows has.
//
// fused: the rows are the outputs, sorted by which taps they have, so that a tile needs few. `sources` is [tap][row].
// gathered: a row is one pair, each tap's pairs fill whole tiles, and the products go to `partials` for scatter.cu.
// In both, `masks` has the taps of every sixteen rows, and a source of -1 is a row of zeros.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/divisor.cuh"
#include "kernels/device/tile_copy.cuh"
#include "kernels/device/vectors.cuh"

constexpr int threads = 32 * WARPS;
constexpr int warps_m = TILE_M / WARP_M;
constexpr int tile_warps = warps_m * (TILE_N / WARP_N);
constexpr int depth_warps = WARPS / tile_warps;
constexpr int input_bytes = TILE_M * TILE_K * 2;
constexpr int stage_bytes = input_bytes + TILE_N * TILE_K * 2;

struct Shape {
  int k, taps, tap_pitch, wide_output;
  Divisor c, tiles_n;
};

// The tile's taps, and for each of them its rows' inputs. Shared memory holds only as many as a tile can have.
struct Lists {
  int taps[32];
  int sources[27][TILE_M];
};

using Sums = float[WARP_M / 16][WARP_N / 8][4];

DEVICE int first_warp_row() { return threadIdx.x / 32 % warps_m * WARP_M; }
DEVICE int first_warp_filter() { return threadIdx.x / 32 % tile_warps / warps_m * WARP_N; }

DEVICE void gather_step(u32 stage, const Shape& shape, const Lists& lists, int tap_count, const DTYPE* input,
                        const DTYPE* weights, int first_filter, int step) {
  using Inputs = TileCopy<TILE_M, TILE_K, VECTOR, threads>;
  using Weights = TileCopy<TILE_N, TILE_K, VECTOR, threads>;
  const QuotientRemainder at = shape.c.divide(step * TILE_K + Inputs::column());
  const bool in_depth = at.quotient < tap_count;
  const int listed = in_depth ? at.quotient : 0;
  const Inputs rows(stage, [&](int pass) {
    const int source = lists.sources[listed][Inputs::row(pass)];
    return CopySource{input + (static_cast<u32>(source) * shape.c.value + at.remainder), in_depth && source >= 0};
  });
  const int offset = lists.taps[listed] * shape.c.value + at.remainder;
  const Weights filters(stage + input_bytes, [&](int pass) {
    const u32 filter = first_filter + Weights::row(pass);
    return CopySource{weights + (filter * shape.taps * shape.c.value + offset), in_depth && filter < shape.k};
  });
}

DEVICE void multiply_step(Sums& sums, u32 stage) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int turn = 0; turn < TILE_K / 16; turn += depth_warps) {
    const int chunk = 2 * (turn + (depth_warps > 1 ? threadIdx.x / 32 / tile_warps : 0));
    u32 a[WARP_M / 16][4];
#pragma unroll
    for (int m = 0; m < WARP_M / 16; ++m)
      load_matrices(a[m],
                    stage + swizzled<TILE_K * 2>(first_warp_row() + lane % 16, chunk + lane / 16) + m * 32 * TILE_K);
#pragma unroll
    for (int n = 0; n < WARP_N / 16; ++n) {
      u32 b[4];
      load_matrices(b, stage + input_bytes + n * 32 * TILE_K +
                           swizzled<TILE_K * 2>(first_warp_filter() + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
#pragma unroll
      for (int i = 0; i < WARP_M / 8; ++i)
        mma<DTYPE>(sums[i / 2][2 * n + i % 2], a[i / 2], b[i % 2 * 2], b[i % 2 * 2 + 1]);
    }
  }
}

template <typename T>
DEVICE void store_four(T* row, int filter, const float (&values)[4], const Shape& shape) {
  if (shape.wide_output && filter < shape.k) return store_vector(row + filter, values);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (filter + i < shape.k) row[filter + i] = from_float<T>(values[i]);
  }
}

// Goes through shared memory, which adds up the warps that shared the depth and lets a row leave in one piece.
template <typename Store>
DEVICE void write_rows(const Sums& sums, float* tiles, Store store) {
  constexpr int pitch = TILE_N + 8;
  const int lane = threadIdx.x % 32;
  float* corner = tiles + (threadIdx.x / 32 / tile_warps * TILE_M + first_warp_row() + lane / 4) * pitch +
                  first_warp_filter() + lane % 4 * 2;
  __syncthreads();
#pragma unroll
  for (int n = 0; n < WARP_N / 8; ++n) {
#pragma unroll
    for (int i = 0; i < WARP_M / 8; ++i)
      *reinterpret_cast<float2*>(corner + 8 * i * pitch + 8 * n) = {sums[i / 2][n][i % 2 * 2],
                                                                    sums[i / 2][n][i % 2 * 2 + 1]};
  }
  __syncthreads();
#pragma unroll 4
  for (int i = 4 * threadIdx.x; i < TILE_M * TILE_N; i += 4 * threads) {
    float values[4] = {};
#pragma unroll
    for (int part = 0; part < depth_warps; ++part)
      add_vector(values, load_vector<4>(tiles + (part * TILE_M + i / TILE_N) * pitch + i % TILE_N));
    store(i / TILE_N, i % TILE_N, values);
  }
}

extern "C" __global__ void __launch_bounds__(threads)
    sparse_conv3d(const DTYPE* input, const DTYPE* weights, DTYPE* output, float* partials, const int* order,
                  const u32* masks, const int* sources, const int list_offset, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(128) char shared[];
  __shared__ int destinations[TILE_M];
  if (partials != nullptr) let_next_launch_start();
  // The rows with the most taps come last, and should start first.
  const auto [tile_m, tile_n] = shape.tiles_n.divide(gridDim.x - 1 - blockIdx.x);
  const int first_row = tile_m * TILE_M;
  const int lane = threadIdx.x % 32;
  const u32 own = lane < TILE_M / 16 ? __ldg(masks + first_row / 16 + lane) : 0;
  for (int row = threadIdx.x; row < TILE_M && partials == nullptr; row += threads)
    copy_async<4>(shared_address(destinations + row), order + first_row + row);
  const u32 mask = __reduce_or_sync(~0U, own);
  const u32 warp_mask = __reduce_or_sync(~0U, lane * 16 / WARP_M * WARP_M == first_warp_row() ? own : 0);
  if (mask == 0 && partials != nullptr) return;

  Lists& lists = *reinterpret_cast<Lists*>(shared + list_offset);
  const int tap_count = __popc(mask);
  if (threadIdx.x < 32 && (mask >> lane & 1) != 0) lists.taps[__popc(mask & ((1U << lane) - 1))] = lane;
  __syncthreads();
  for (int i = 4 * threadIdx.x; i < tap_count * TILE_M; i += 4 * threads)
    copy_async<16>(shared_address(&lists.sources[0][i]),
                   sources + lists.taps[i / TILE_M] * shape.tap_pitch + first_row + i % TILE_M);
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();

  const int steps = ceil_div(tap_count * shape.c.value, TILE_K);
  const int first_filter = tile_n * TILE_N;
  Sums sums = {};
  run_pipeline<STAGES>(
      steps,
      [&](int stage, int step) {
        gather_step(shared_address(shared) + stage * stage_bytes, shape, lists, tap_count, input, weights, first_filter,
                    step);
      },
      [&](int stage, int step) {
        // Where a step lies within one tap, a warp whose rows all lack it has nothing to add.
        if (shape.c.value % TILE_K != 0 || (warp_mask >> lists.taps[shape.c.divide(step * TILE_K).quotient] & 1) != 0)
          multiply_step(sums, shared_address(shared) + stage * stage_bytes);
      });
  write_rows(sums, reinterpret_cast<float*>(shared), [&](int row, int filter, const float(&values)[4]) {
    if (partials != nullptr)
      return store_four(partials + static_cast<i64>(first_row + row) * shape.k, first_filter + filter, values, shape);
    if (destinations[row] >= 0)
      store_four(output + static_cast<i64>(destinations[row]) * shape.k, first_filter + filter, values, shape);
  });
}
