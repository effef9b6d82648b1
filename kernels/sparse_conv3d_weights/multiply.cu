// A block owns TILE_M filters by TILE_N channels of one piece. Its depth is the piece's pairs, whose rows of the
// output's gradient and of the input it gathers. A slot with no pair is a row of zeros.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/matrix_output.cuh"
#include "kernels/device/spilled_sums.cuh"
#include "kernels/device/tile_copy.cuh"
#include "kernels/device/warp_sums.cuh"
#include "kernels/sparse_conv3d_weights/pieces.cuh"

constexpr int threads = 128;
constexpr int warps_m = TILE_M / WARP_M;
constexpr int tile_warps = warps_m * (TILE_N / WARP_N);
constexpr int depth_warps = threads / 32 / tile_warps;

struct Stage {
  Tile<TILE_K, TILE_M> gradients;
  Tile<TILE_K, TILE_N> inputs;
};

template <int Width, int Columns>
DEVICE auto gather(const Tile<TILE_K, Columns>& tile, const Element* matrix, int pitch, int first_column,
                   const int* rows) {
  using Copy = TileCopy<TILE_K, Columns, Width, threads>;
  const int column = first_column + Copy::column();
  return Copy(tile.address(), [&](int pass) {
    const int row = rows[Copy::row(pass)];
    return CopySource{matrix + (static_cast<u32>(row) * pitch + column), row >= 0 && column < pitch};
  });
}

// Shared memory holds the stages, and then the piece's targets and sources.
extern "C" __global__ void __launch_bounds__(threads)
    sparse_conv3d_weights(const Element* input, const Element* gradient, float* partials, const int* sources,
                          const int* targets, const int* tap_starts, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(128) Stage stages[];
  let_next_launch_start();
  const auto [piece, tile] = shape.tiles.divide(blockIdx.x);
  const QuotientRemainder place = shape.tiles_n.divide(tile);
  const int first_filter = place.quotient * TILE_M;
  const int first_channel = place.remainder * TILE_N;
  const Tap tap(shape, tap_starts, threadIdx.x % 32);
  const int owner = __ffs(__ballot_sync(~0U, piece < tap.end_piece)) - 1;
  if (owner < 0) return;
  const int first = __shfl_sync(~0U, tap.first_slot + (piece - tap.first_piece) * shape.piece_slots, owner);
  const int slots = smaller(__shfl_sync(~0U, tap.end_slot, owner) - first, shape.piece_slots);

  int* own_targets = reinterpret_cast<int*>(stages + STAGES);
  int* own_sources = own_targets + slots;
  for (int i = 4 * threadIdx.x; i < slots; i += 4 * threads) {
    copy_async<16>(shared_address(own_targets + i), targets + first + i);
    copy_async<16>(shared_address(own_sources + i), sources + first + i);
  }
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();

  const int warp = threadIdx.x / 32;
  const int row = warp % warps_m * WARP_M;
  const int column = warp % tile_warps / warps_m * WARP_N;
  WarpSums<Element, WARP_M, WARP_N> sums;
  run_pipeline<STAGES>(
      slots / TILE_K,
      [&](int stage, int step) {
        const auto gradients = gather<GRADIENT_VECTOR>(stages[stage].gradients, gradient, shape.k, first_filter,
                                                       own_targets + step * TILE_K);
        gather<INPUT_VECTOR>(stages[stage].inputs, input, shape.c.value, first_channel, own_sources + step * TILE_K);
      },
      [&](int stage, int) {
#pragma unroll
        for (int slice = 0; slice < TILE_K / 16; slice += depth_warps) {
          sums.multiply<Major::side, Major::side>(stages[stage].gradients, stages[stage].inputs, row, column,
                                                  16 * (slice + (depth_warps > 1 ? warp / tile_warps : 0)));
        }
      });

  auto& spilled = *reinterpret_cast<SpilledSums<TILE_M, TILE_N, depth_warps, 8>*>(stages);
  __syncthreads();
  sums.for_each([&](int i, int j, float sum) { spilled.at[warp / tile_warps][row + i][column + j] = sum; });
  __syncthreads();
  const MatrixOutput<float> part{partials + static_cast<i64>(piece) * shape.k * shape.c.value, shape.k, shape.c.value,
                                 shape.c.value % 4 == 0};
  spilled.add_up<threads>(part, first_filter, first_channel);
}
