// Where the warps of a block, or the blocks of a cluster, share the depth of a tile, each leaves its sums in shared
// memory. They are then added in a fixed order, so results do not vary, and stored in whole rows.
#pragma once

#include "kernels/device/cluster.cuh"
#include "kernels/device/vectors.cuh"

// One fp32 tile for each of a block's `Parts`. A padding of 4 avoids bank conflicts where the four lanes of a quad
// write to different rows, and one of 8 where they write pairs to the same row.
template <int Rows, int Columns, int Parts = 1, int Padding = 4>
struct alignas(16) SpilledSums {
  static constexpr int pitch = Columns + Padding;
  float at[Parts][Rows][pitch];

  // For the first `Threads` threads, after a barrier. With several `blocks`, the one of this `rank` takes its share of
  // the rows. `output.store_wide(totals, row, column)` gets four neighbouring columns.
  template <int Threads, typename Output>
  DEVICE void add_up(const Output& output, int first_row, int first_column, int blocks = 1, int rank = 0) {
    constexpr int rows_per_pass = Threads / (Columns / 4);
    static_assert(Threads % (Columns / 4) == 0);
    constexpr int batch = smaller(ceil_div(Rows, rows_per_pass), larger(4 / Parts, 1));
    const int column = threadIdx.x % (Columns / 4) * 4;
    const int each = ceil_div(Rows, blocks);
    const int first = blocks > 1 ? rank * each : 0;
    const int end = smaller(first + each, Rows);
    // Another block's memory is slow to answer, so several rows are asked for at once.
#pragma unroll 1
    for (int row = first + threadIdx.x / (Columns / 4); row < end; row += batch * rows_per_pass) {
      float totals[batch][4] = {};
#pragma unroll 4
      for (int block = 0; block < blocks; ++block) {
        float* tile = at[0][0];
        const float* from = (blocks > 1 ? in_block(tile, block) : tile) + row * pitch + column;
#pragma unroll
        for (int i = 0; i < batch * Parts; ++i) {
          if (row + i % batch * rows_per_pass < end)
            add_vector(totals[i % batch],
                       load_vector<4>(from + (i / batch * Rows + i % batch * rows_per_pass) * pitch));
        }
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (row + i * rows_per_pass < end)
          output.store_wide(totals[i], first_row + row + i * rows_per_pass, first_column + column);
      }
    }
  }
};
