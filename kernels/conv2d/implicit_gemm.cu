// The schedule for sm_80 and later. A block owns TILE_M pixels by TILE_N filters, over one of `split` parts of the
// depth. A warp owns WARP_M by WARP_N of that; where the tile is too small to go round, warps share the depth too.
// Partial sums are always added in the same order, so results do not vary.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/gather.cuh"
#include "kernels/device/cluster.cuh"
#include "kernels/device/last_block.cuh"

constexpr int threads = WARPS * 32;
constexpr int warps_n = TILE_N / WARP_N;
constexpr int tile_warps = TILE_M / WARP_M * warps_n;
constexpr int depth_warps = WARPS / tile_warps;
constexpr int pieces_per_lane = WARP_M / 8 * (WARP_N / 32);
// A slot is one piece of every lane of one warp: 64 float4.
constexpr int tile_slots = tile_warps * pieces_per_lane;

using Loader = Gather<threads>;

struct Tiling {
  int steps;
  Divisor split, tiles_n;
};

struct Position {
  int pixel, filter;
};

// Where in the block's tile a lane's piece lies.
DEVICE Position position_of(int tile_warp, int piece) {
  const int lane = threadIdx.x % 32;
  return {tile_warp / warps_n * WARP_M + piece / (WARP_N / 32) * 8 + lane / 4,
          tile_warp % warps_n * WARP_N + piece % (WARP_N / 32) * 32 + lane % 4 * 8};
}

struct WarpSums {
  float sums[WARP_M / 16][WARP_N / 8][4] = {};

  DEVICE void multiply(u32 stage) {
    const int lane = threadIdx.x % 32;
    const int warp = threadIdx.x / 32;
    const int pixel_row = warp % tile_warps / warps_n * WARP_M + lane % 16;
    const int filter_row = warp % warps_n * WARP_N + lane / 16 * 8 + lane % 8;
#pragma unroll
    for (int slice = 0; slice < TILE_K / 16; slice += depth_warps) {
      const int chunk = 2 * (slice + (depth_warps > 1 ? warp / tile_warps : 0));
      u32 a[WARP_M / 16][4];
      u32 b[WARP_N / 16][4];
#pragma unroll
      for (int m = 0; m < WARP_M / 16; ++m) {
        load_matrices(a[m],
                      stage + swizzled<Loader::row_bytes>(pixel_row, chunk + lane / 16) + m * 16 * Loader::row_bytes);
      }
#pragma unroll
      for (int n = 0; n < WARP_N / 16; ++n) {
        load_matrices(b[n], stage + Loader::filter_offset +
                                swizzled<Loader::row_bytes>(filter_row, chunk + lane / 8 % 2) +
                                n * 16 * Loader::row_bytes);
      }
#pragma unroll
      for (int m = 0; m < WARP_M / 16; ++m) {
#pragma unroll
        for (int n = 0; n < WARP_N / 8; ++n)
          mma<Element>(sums[m][n], a[m], b[n / 2][n % 2 * 2], b[n / 2][n % 2 * 2 + 1]);
      }
    }
  }

  DEVICE Piece piece(int index) const {
    const int row = index / (WARP_N / 32);
    Piece result;
#pragma unroll
    for (int i = 0; i < 8; ++i)
      result.values[i] = sums[row / 2][index % (WARP_N / 32) * 4 + i / 2][row % 2 * 2 + i % 2];
    return result;
  }

  // Writes this warp's slots. All warps together write `depth_warps` whole tiles.
  DEVICE void spill(float4* tiles) const {
    float4* own = tiles + threadIdx.x / 32 * pieces_per_lane * 64 + threadIdx.x % 32;
#pragma unroll
    for (int index = 0; index < pieces_per_lane; ++index) {
      const auto [v] = piece(index);
      own[index * 64] = {v[0], v[1], v[2], v[3]};
      own[index * 64 + 32] = {v[4], v[5], v[6], v[7]};
    }
  }
};

// Adds one slot of the spilled tiles of `parts` blocks. Loads go out four at a time, since each is slow to come back.
template <typename TilesOf>
DEVICE Piece add_up(int slot, int parts, TilesOf tiles_of) {
  Piece sum = {};
  for (int first = 0; first < parts * depth_warps; first += 4) {
    float4 halves[4][2] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i >= parts * depth_warps) continue;
      const float4* from =
          tiles_of((first + i) / depth_warps) + ((first + i) % depth_warps * tile_slots + slot) * 64 + threadIdx.x % 32;
      halves[i][0] = from[0];
      halves[i][1] = from[32];
    }
#pragma unroll
    for (int i = 0; i < 32; ++i) sum.values[i % 8] += reinterpret_cast<const float*>(halves)[i];
  }
  return sum;
}

// `partials` is null unless the parts meet in global memory. Otherwise several parts are one cluster.
extern "C" __global__ void __launch_bounds__(threads)
    conv2d_implicit_gemm(const Element* input, const Element* weights, Element* output, const Element* bias,
                         const Element* residual, float4* partials, u32* arrivals, const __grid_constant__ Shape shape,
                         const Tiling tiling) {
  extern __shared__ __align__(128) float4 shared[];
  const int split = tiling.split.value;
  const auto [tile, part] = tiling.split.divide(blockIdx.x);
  const auto [tile_m, tile_n] = tiling.tiles_n.divide(tile);
  const int first_step = tiling.split.divide(tiling.steps * part).quotient;
  const int steps = tiling.split.divide(tiling.steps * (part + 1)).quotient - first_step;

  const Loader loader(shape, input, weights, tile_m * TILE_M, tile_n * TILE_N, blockIdx.y);
  WarpSums sums;
  // One loop fills the pipeline and runs it. With a cold cache, every instruction has to come from memory too.
#pragma unroll 1
  for (int step = 1 - STAGES, stage = 0; step < steps; ++step) {
    if (step >= 0) {
      wait_for_copies<STAGES - 2>();
      __syncthreads();
    }
    if (step + STAGES - 1 < steps)
      loader.load(shared_address(shared) + stage * Loader::stage_bytes, first_step + step + STAGES - 1);
    commit_copies();
    stage = stage + 1 == STAGES ? 0 : stage + 1;
    if (step >= 0) sums.multiply(shared_address(shared) + stage * Loader::stage_bytes);
  }

  const Epilogue epilogue{shape, output, bias, residual, static_cast<int>(blockIdx.y)};
  const int warp = threadIdx.x / 32;
  if (depth_warps == 1 && split == 1 && shape.wide_output) {
#pragma unroll
    for (int index = 0; index < pieces_per_lane; ++index) {
      const auto [pixel, filter] = position_of(warp, index);
      epilogue.store_wide(sums.piece(index), tile_m * TILE_M + pixel, tile_n * TILE_N + filter);
    }
    return;
  }

  constexpr int spilled = depth_warps * tile_slots * 64;
  const bool is_cluster = partials == nullptr && split > 1;
  const int first_block = blockIdx.y * gridDim.x + blockIdx.x - part;
  if (partials != nullptr) {
    partials += static_cast<u64>(first_block) * spilled;
    sums.spill(partials + part * spilled);
    if (!arrives_last(arrivals + tiling.split.divide(first_block).quotient, split)) return;
  } else {
    __syncthreads();
    sums.spill(shared);
    if (is_cluster) {
      cluster_arrive();
      cluster_wait();
    } else {
      __syncthreads();
    }
  }
  // A cluster's blocks share the slots out.
  const int sharers = is_cluster ? split : 1;
#pragma unroll 1
  for (int slot = warp * sharers + (is_cluster ? part : 0); slot < tile_slots; slot += WARPS * sharers) {
    const Piece piece = add_up(slot, split, [&](int other) {
      return partials != nullptr ? partials + other * spilled : is_cluster ? in_block(shared, other) : shared;
    });
    const auto [pixel, filter] = position_of(slot / pieces_per_lane, slot % pieces_per_lane);
    epilogue.store(piece, tile_m * TILE_M + pixel, tile_n * TILE_N + filter);
  }
  if (is_cluster) {  // a block's shared memory must outlive the others' reads
    cluster_arrive_relaxed();
    cluster_wait();
  }
}
