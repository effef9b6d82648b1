// A block's product with plates on sm_80 and later, with mma.sp. It owns TILE_M tokens by TILE_N outputs, and a warp
// WARP_M by WARP_N of them. Where that leaves warps over, each takes its own plates of a step.
#pragma once

#include "kernels/device/mma.cuh"
#include "kernels/device/spilled_sums.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/device/tile_copy.cuh"
#include "kernels/sparse24_gemm/plates.cuh"

constexpr int threads = 32 * WARPS;

template <typename Element, Major Order>
class WarpProducts {
  static constexpr int warps_n = TILE_N / WARP_N;
  static constexpr int tile_warps = TILE_M / WARP_M * warps_n;
  static constexpr int depth_warps = WARPS / tile_warps;
  static constexpr int slabs = TILE_K / 64;
  static constexpr int strips = TILE_N / 16;
  static constexpr bool by_token = Order == Major::depth;

  // Sixteen rows of a plate.
  struct Strip {
    uint4 values[2][4][8];
    u32 metadata[32];
  };

  struct Stage {
    OperandTile<Order, TILE_M, TILE_K> input;
    Strip weights[slabs][strips];
  };
  static_assert(sizeof(Stage) == STAGE_BYTES);

 public:
  // `source_of(token, depth)` gives a CopySource.
  template <typename SourceOf, typename Output>
  static DEVICE void run(char* shared, const Plates& plates, int steps, SourceOf source_of, const Output& output) {
    const auto* stages = reinterpret_cast<const Stage*>(shared);
    WarpProducts products;
    run_pipeline<STAGES>(
        steps,
        [&](int stage, int step) {
          load_weights(stages[stage], plates, step);
          load_input(stages[stage], source_of, step);
        },
        [&](int stage, int) { products.multiply(stages[stage]); });
    products.store(shared, output);
  }

 private:
  static DEVICE int first_token() { return (blockIdx.z * gridDim.y + blockIdx.y) * TILE_M; }

  static DEVICE void load_weights(const Stage& stage, const Plates& plates, int step) {
    constexpr int value_chunks = slabs * strips * 64;
    const auto plate_of = [&](int piece) {
      return plates.at((blockIdx.x * strips + piece % strips) / 4, step * slabs + piece / strips);
    };
    const auto quarter_of = [&](int piece) { return (blockIdx.x * strips + piece % strips) % 4; };
#pragma unroll
    for (int pass = 0; pass < ceil_div(value_chunks, threads); ++pass) {
      const int i = threadIdx.x + pass * threads;
      if (value_chunks % threads != 0 && i >= value_chunks) break;
      copy_async<16>(shared_address(stage.weights[0][i / 64].values) + i % 64 * 16,
                     plate_of(i / 64)->values[2 * quarter_of(i / 64)][0][i % 64]);
    }
    for (int i = threadIdx.x; i < value_chunks / 8; i += threads)
      copy_async<16>(shared_address(stage.weights[0][i / 8].metadata + i % 8 * 4),
                     plate_of(i / 8)->metadata + 32 * quarter_of(i / 8) + i % 8 * 4);
  }

  template <typename SourceOf>
  static DEVICE void load_input(const Stage& stage, SourceOf source_of, int step) {
    using Copy = TileCopy<by_token ? TILE_M : TILE_K, by_token ? TILE_K : TILE_M, VECTOR, threads>;
    const Copy copy(stage.input.address(), [&](int pass) {
      return source_of(first_token() + (by_token ? Copy::row(pass) : Copy::column()),
                       step * TILE_K + (by_token ? Copy::column() : Copy::row(pass)));
    });
  }

  template <int Half>
  DEVICE void multiply_half(const Stage& stage, const Strip* own, const u32 (&metadata)[WARP_N / 16], int slab) {
    const int lane = threadIdx.x % 32;
    const int token = threadIdx.x / 32 % tile_warps / warps_n * WARP_M;
    const int depth = 64 * slab + 32 * Half;
    u32 a[WARP_N / 16][4];
#pragma unroll
    for (int n = 0; n < WARP_N / 16; ++n)
      load_matrices(a[n], shared_address(&own[n].values[lane / 8 % 2][2 * Half + lane / 16][lane % 8]));
#pragma unroll
    for (int m = 0; m < WARP_M / 8; ++m) {
      u32 b[4];
      if constexpr (by_token) {
        load_matrices(b, stage.input.address(lane % 8, depth + lane / 8 * 8) + (token + 8 * m) * stage.input.row_bytes);
      } else {
        load_matrices<true>(b, stage.input.address(lane, token + 8 * m) + depth * stage.input.row_bytes);
      }
#pragma unroll
      for (int n = 0; n < WARP_N / 16; ++n) mma_sparse<Half, Element>(sums_[n][m], a[n], b, metadata[n]);
    }
  }

  DEVICE void multiply(const Stage& stage) {
    const int warp = threadIdx.x / 32;
#pragma unroll
    for (int turn = 0; turn < slabs / depth_warps; ++turn) {
      const int slab = turn * depth_warps + (depth_warps > 1 ? warp / tile_warps : 0);
      const Strip* own = stage.weights[slab] + warp % warps_n * (WARP_N / 16);
      u32 metadata[WARP_N / 16];
#pragma unroll
      for (int n = 0; n < WARP_N / 16; ++n) metadata[n] = own[n].metadata[threadIdx.x % 32];
      multiply_half<0>(stage, own, metadata, slab);
      multiply_half<1>(stage, own, metadata, slab);
    }
  }

  // The sums are spilled over the stages, lying as the output does.
  template <typename Output>
  DEVICE void store(char* shared, const Output& output) const {
    auto& spilled = *reinterpret_cast<
        SpilledSums<by_token ? TILE_M : TILE_N, by_token ? TILE_N : TILE_M, depth_warps, by_token ? 4 : 8>*>(shared);
    const int warp = threadIdx.x / 32;
    const int lane = threadIdx.x % 32;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < WARP_N * WARP_M / 32; ++i) {
      const int m = i / 4 % (WARP_M / 8);
      const int n = i / 4 / (WARP_M / 8);
      const int token = warp % tile_warps / warps_n * WARP_M + 8 * m + lane % 4 * 2 + i % 2;
      const int column = warp % warps_n * WARP_N + 16 * n + i / 2 % 2 * 8 + lane / 4;
      spilled.at[warp / tile_warps][by_token ? token : column][by_token ? column : token] = sums_[n][m][i % 4];
    }
    __syncthreads();
    const int first_column = blockIdx.x * TILE_N;
    spilled.template add_up<threads>(output, by_token ? first_token() : first_column,
                                     by_token ? first_column : first_token());
  }

  float sums_[WARP_N / 16][WARP_M / 8][4] = {};
};
