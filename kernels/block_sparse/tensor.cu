// The schedule for many rows. A block owns a tile of the input's rows and a band of TILE_N outputs. It visits only the
// columns of cells in which the band has any, so a narrow band skips the most and a wide one reuses the input most.
//
// A step brings STEP_BYTES of each input row, gathered from such columns, and their cells. A warp owns WARP_M rows and
// up to 32 outputs, and WARPS_K warps share a step's columns.
#include "kernels/block_sparse/cell_product.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/matrix_output.cuh"
#include "kernels/device/spilled_sums.cuh"

constexpr int tile_m = WARP_M * WARPS_M;
constexpr int warp_n = smaller(TILE_N, 32);
constexpr int warp_cells = warp_n / CELL;
constexpr int warps_n = TILE_N / warp_n;
constexpr int threads = 32 * warps_n * WARPS_M * WARPS_K;
constexpr int step_chunks = STEP_BYTES / 16;
constexpr int step_entries = step_chunks / cell_chunks;
constexpr int stage_bytes = (tile_m + TILE_N) * STEP_BYTES;

// One column of one band. `mask` says which of the band's rows of cells have one there. They lie together from
// `first_cell`, and the step's end at `end_cell`. A band's list is padded with entries that have no mask.
struct alignas(16) Entry {
  int column;
  u32 mask;
  int first_cell, end_cell;
};

using Sums = float[WARP_M / 16][warp_n / 8][4];

DEVICE void load_step(char* stage, const Entry* entries, const Shape& shape, const char* cells, const Element* input,
                      int first_row) {
  const int chunk = threadIdx.x % step_chunks;
  const Entry own = entries[chunk / cell_chunks];
  const int first_cell = entries[0].first_cell;
  const char* from = cells + static_cast<i64>(first_cell) * cell_bytes;
#pragma unroll 2
  for (int i = 16 * threadIdx.x; i < (own.end_cell - first_cell) * cell_bytes; i += 16 * threads)
    copy_async<16>(shared_address(stage) + tile_m * STEP_BYTES + i, from + i);
  if (own.mask == 0) return;
  const int column = own.column * CELL + chunk % cell_chunks * vector_size;
#pragma unroll
  for (int pass = 0; pass < ceil_div(tile_m * step_chunks, threads); ++pass) {
    const int row = threadIdx.x / step_chunks + pass * (threads / step_chunks);
    if (tile_m * step_chunks < threads && row >= tile_m) break;
    char* to = stage + swizzled<STEP_BYTES>(row, chunk);
    const int input_row = smaller(first_row + row, shape.m - 1);
    if constexpr (WIDE_INPUT) {
      copy_async<16>(shared_address(to), input + static_cast<i64>(input_row) * shape.k + column, column < shape.k);
    } else {
      store_vector(reinterpret_cast<Element*>(to), load_input(shape, input, input_row, column, true));
    }
  }
}

DEVICE void multiply_step(Sums& sums, u32 stage, const Entry* entries) {
  const int warp = threadIdx.x / 32;
  const int first_bit = warp % warps_n * warp_cells;
  const int first_row = warp / warps_n % WARPS_M * WARP_M;
  const u32 cells = stage + tile_m * STEP_BYTES - entries[0].first_cell * cell_bytes;
#pragma unroll(WARP_M* warp_n * sizeof(Element) <= 2048 ? 4 : 1)
  for (int turn = 0; turn < step_entries / WARPS_K; ++turn) {
    const int index = turn * WARPS_K + (WARPS_K > 1 ? warp / (warps_n * WARPS_M) : 0);
    const Entry entry = entries[index];
    const u32 own = entry.mask >> first_bit & ((1 << warp_cells) - 1);
    if (own == 0) continue;
    u32 cell = cells + (entry.first_cell + __popc(entry.mask & ((1U << first_bit) - 1))) * cell_bytes;
    if constexpr (warp_cells == 1) {
      const auto b = load_cell(cell);
#pragma unroll
      for (int m = 0; m < WARP_M / 16; ++m) {
        const auto a = load_rows(stage, first_row + 16 * m, index);
#pragma unroll
        for (int n = 0; n < CELL / 8; ++n) multiply_cell(sums[m][n], a, b, n);
      }
    } else {
      Fragments<2 * cell_chunks> a[WARP_M / 16];
#pragma unroll
      for (int m = 0; m < WARP_M / 16; ++m) a[m] = load_rows(stage, first_row + 16 * m, index);
#pragma unroll
      for (int c = 0; c < warp_cells; ++c) {
        if ((own >> c & 1) == 0) continue;
        const auto b = load_cell(cell);
        cell += cell_bytes;
#pragma unroll
        for (int i = 0; i < WARP_M / 16 * (CELL / 8); ++i)
          multiply_cell(sums[i / (CELL / 8)][c * CELL / 8 + i % (CELL / 8)], a[i / (CELL / 8)], b, i % (CELL / 8));
      }
    }
  }
}

// Goes through shared memory, which adds up the warps that shared the depth and makes the stores wide.
DEVICE void store_tile(const Sums& sums, char* shared, const MatrixOutput<Element>& output, int first_row,
                       int first_column) {
  auto& spilled = *reinterpret_cast<SpilledSums<tile_m, TILE_N, WARPS_K, 8>*>(shared);
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  float* own = &spilled.at[warp / (warps_n * WARPS_M)][warp / warps_n % WARPS_M * WARP_M + lane / 4]
                          [warp % warps_n * warp_n + lane % 4 * 2];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < WARP_M / 8 * (warp_n / 8); ++i) {
    const int row = i / (warp_n / 8);
    const float* pair = sums[row / 2][i % (warp_n / 8)] + row % 2 * 2;
    *reinterpret_cast<float2*>(own + 8 * row * spilled.pitch + i % (warp_n / 8) * 8) = {pair[0], pair[1]};
  }
  __syncthreads();
  spilled.add_up<threads>(output, first_row, first_column);
}

extern "C" __global__ void __launch_bounds__(threads)
    block_sparse_tensor(const Entry* all_entries, const char* cells, const Element* input, Element* output,
                        const int max_steps, const int stages, const Shape shape) {
  extern __shared__ __align__(128) char shared[];
  Entry* entries = reinterpret_cast<Entry*>(shared + stages * stage_bytes);
  const int first_row = (blockIdx.z * gridDim.y + blockIdx.y) * tile_m;
  if (first_row >= shape.m) return;
  all_entries += static_cast<i64>(blockIdx.x) * max_steps * step_entries;
  for (int i = threadIdx.x; i < max_steps * step_entries; i += threads)
    copy_async<16>(shared_address(entries + i), all_entries + i);
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();
  int steps = 0;
  for (int step = threadIdx.x % 32; steps == step / 32 * 32; step += 32)
    steps += __popc(__ballot_sync(~0U, step < max_steps && entries[step * step_entries].mask != 0));

  Sums sums = {};
  run_pipeline<STAGES>(
      steps,
      [&](int stage, int step) {
        load_step(shared + stage * stage_bytes, entries + step * step_entries, shape, cells, input, first_row);
      },
      [&](int stage, int step) {
        multiply_step(sums, shared_address(shared) + stage * stage_bytes, entries + step * step_entries);
      });
  store_tile(sums, shared, {output, shape.m, shape.n, shape.wide_output != 0}, first_row, blockIdx.x * TILE_N);
}
