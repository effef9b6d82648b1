// The schedule for any shape on sm_80 and later. A block owns TILE_M rows by TILE_N columns, over one part of the
// depth. A warp owns WARP_M by WARP_N of that; where the tile is too small to go round, warps share the depth too.
// Partial sums are always added in the same order, so results do not vary.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/gather.cuh"
#include "kernels/device/cluster.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/warp_sums.cuh"

constexpr int warps_n = TILE_N / WARP_N;
constexpr int tile_warps = TILE_M / WARP_M * warps_n;
constexpr int depth_warps = WARPS / tile_warps;
// A piece is eight neighbouring columns of one row. A slot is one piece of every lane of one warp: 64 float4.
constexpr int pieces_per_lane = WARP_M / 8 * (WARP_N / 32);
constexpr int tile_slots = tile_warps * pieces_per_lane;

struct Position {
  int row, column;
};

// Where in the block's tile a lane's piece lies.
DEVICE Position position_of(int tile_warp, int piece) {
  const int lane = threadIdx.x % 32;
  return {tile_warp / warps_n * WARP_M + piece / (WARP_N / 32) * 8 + lane / 4,
          tile_warp % warps_n * WARP_N + piece % (WARP_N / 32) * 32 + lane % 4 * 8};
}

struct OwnSums : WarpSums<Element, WARP_M, WARP_N> {
  DEVICE void add(const Stage& stage) {
    const int warp = threadIdx.x / 32;
#pragma unroll
    for (int slice = 0; slice < TILE_K / 16; slice += depth_warps) {
      multiply<row_order, column_order>(stage.rows, stage.columns, warp % tile_warps / warps_n * WARP_M,
                                        warp % warps_n * WARP_N,
                                        16 * (slice + (depth_warps > 1 ? warp / tile_warps : 0)));
    }
  }

  DEVICE void get_piece(int index, float (&piece)[8]) const {
    const int row = index / (WARP_N / 32);
#pragma unroll
    for (int i = 0; i < 8; ++i) piece[i] = sums[row / 2][index % (WARP_N / 32) * 4 + i / 2][row % 2 * 2 + i % 2];
    if (direction != forward) transpose_in_quad<2>(piece);
  }

  template <bool Fused>
  DEVICE void store(const Epilogue& epilogue, int first_row, int first_column) const {
#pragma unroll
    for (int index = 0; index < pieces_per_lane; ++index) {
      const auto [row, column] = position_of(threadIdx.x / 32, index);
      float piece[8];
      get_piece(index, piece);
      epilogue.store_wide<Fused>(piece, first_row + row, first_column + column);
    }
  }

  // Writes this warp's slots. All warps together write `depth_warps` whole tiles.
  DEVICE void spill(float4* tiles) const {
    float4* own = tiles + threadIdx.x / 32 * pieces_per_lane * 64 + threadIdx.x % 32;
#pragma unroll
    for (int index = 0; index < pieces_per_lane; ++index) {
      float v[8];
      get_piece(index, v);
      own[index * 64] = {v[0], v[1], v[2], v[3]};
      own[index * 64 + 32] = {v[4], v[5], v[6], v[7]};
    }
  }
};

// Adds one slot of the spilled tiles of a cluster. Loads go out four at a time, since each is slow to come back.
DEVICE void add_up(float (&piece)[8], const float4* shared, int slot, int blocks) {
  for (int first = 0; first < blocks * depth_warps; first += 4) {
    float4 halves[4][2] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i >= blocks * depth_warps) continue;
      const float4* tiles = blocks > 1 ? in_block(shared, (first + i) / depth_warps) : shared;
      const float4* from = tiles + ((first + i) % depth_warps * tile_slots + slot) * 64 + threadIdx.x % 32;
      halves[i][0] = from[0];
      halves[i][1] = from[32];
    }
#pragma unroll
    for (int i = 0; i < 32; ++i) piece[i % 8] += reinterpret_cast<const float*>(halves)[i];
  }
}

// Narrow stores of a lane's own piece would each touch every sector of the slot. So the pieces go back to the slot,
// which no other warp reads, and neighbouring lanes store neighbouring columns.
template <int Size>
DEVICE void store_along_rows(const Epilogue& epilogue, const float (&piece)[8], float4* slot, Position corner) {
  const int lane = threadIdx.x % 32;
  slot[lane] = {piece[0], piece[1], piece[2], piece[3]};
  slot[lane + 32] = {piece[4], piece[5], piece[6], piece[7]};
  __syncwarp();
  const int column = lane * Size % 32;
#pragma unroll
  for (int first = 0; first < 8; first += Size) {
    const int row = first + lane * Size / 32;
    const float4* quad = slot + column / 4 % 2 * 32 + row * 4 + column / 8;
    const auto sums = load_vector<Size>(reinterpret_cast<const float*>(quad) + column % 4);
    epilogue.store_in_pieces<Size>(sums.at, corner.row + row, corner.column + column);
  }
}

// With `partials`, each part of the depth leaves its sums there. Otherwise the parts are one cluster.
extern "C" __global__ void __launch_bounds__(threads)
    conv2d_pipelined(const Element* source, const Element* factor, Element* result, const Element* bias,
                     const Element* residual, float* partials, const int result_size, const Tiling tiling,
                     const __grid_constant__ Shape shape) {
  extern __shared__ __align__(128) float4 shared[];
  if (partials != nullptr) let_next_launch_start();
  const auto [part, tile_m, tile_n, plane] = tiling.place(blockIdx.x);
  const int phases = has_phases ? shape.stride_h * shape.stride_w : 1;
  const int group = plane / phases;
  const Phase phase(shape, plane % phases);
  const auto [first_step, steps] = tiling.share(ceil_div(phase.depth(shape), TILE_K), part);

  const auto gather = gather_for({shape, phase, source, factor, tile_m * TILE_M, tile_n * TILE_N, group});
  const auto* stages = reinterpret_cast<const Stage*>(shared);
  OwnSums sums;
  // This is `run_pipeline`, written out: through its lambdas, small tiles take up to twelve more registers.
#pragma unroll 1
  for (int step = 1 - STAGES, stage = 0; step < steps; ++step) {
    if (step >= 0) {
      wait_for_copies<STAGES - 2>();
      __syncthreads();
    }
    if (step + STAGES - 1 < steps) gather.load(stages[stage], first_step + step + STAGES - 1);
    commit_copies();
    stage = stage + 1 == STAGES ? 0 : stage + 1;
    if (step >= 0) sums.add(stages[stage]);
  }

  if (partials != nullptr) partials += static_cast<i64>(part) * result_size;
  const Epilogue epilogue{shape, result, bias, residual, group, partials, phase.y, phase.x};
  const int warp = threadIdx.x / 32;
  if (depth_warps == 1 && tiling.parts.value == 1 && shape.wide_output) {
    __builtin_assume(partials == nullptr);
    if (epilogue.is_fused()) return sums.store<true>(epilogue, tile_m * TILE_M, tile_n * TILE_N);
    return sums.store<false>(epilogue, tile_m * TILE_M, tile_n * TILE_N);
  }

  const int sharers = partials == nullptr ? tiling.parts.value : 1;
  __syncthreads();
  sums.spill(shared);
  if (sharers > 1) {
    cluster_sync_shared();
  } else {
    __syncthreads();
  }
#pragma unroll 1
  for (int slot = warp * sharers + (sharers > 1 ? part : 0); slot < tile_slots; slot += WARPS * sharers) {
    float piece[8] = {};
    add_up(piece, shared, slot, sharers);
    const auto [row, column] = position_of(slot / pieces_per_lane, slot % pieces_per_lane);
    if constexpr (ROW_VECTOR > 0) {
      const int lane = threadIdx.x % 32;
      const Position corner{tile_m * TILE_M + row - lane / 4, tile_n * TILE_N + column - lane % 4 * 8};
      store_along_rows<larger(ROW_VECTOR, 1)>(epilogue, piece, shared + slot * 64, corner);
    } else {
      epilogue.store(piece, tile_m * TILE_M + row, tile_n * TILE_N + column);
    }
  }
  if (sharers > 1) {  // a block's shared memory must outlive the others' reads
    cluster_arrive();
    cluster_wait();
  }
}
