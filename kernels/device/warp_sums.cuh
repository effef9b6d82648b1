// A warp's share of a product on `mma.sync`.
#pragma once

#include "kernels/device/tile.cuh"

template <typename Element, int Rows, int Columns>
struct WarpSums {
  float sums[Rows / 16][Columns / 8][4] = {};

  // Adds sixteen of the depth. `row` and `column` say where the warp's share starts in the two tiles.
  template <Major LeftOrder, Major RightOrder, typename Left, typename Right>
  DEVICE void multiply(const Left& left, const Right& right, int row, int column, int depth) {
    u32 a[Rows / 16][4];
    u32 b[Columns / 16][4];
#pragma unroll
    for (int m = 0; m < Rows / 16; ++m) left.template load_left<LeftOrder>(a[m], row + 16 * m, depth);
#pragma unroll
    for (int n = 0; n < Columns / 16; ++n) right.template load_right<RightOrder>(b[n], column + 16 * n, depth);
#pragma unroll
    for (int m = 0; m < Rows / 16; ++m) {
#pragma unroll
      for (int n = 0; n < Columns / 8; ++n)
        mma<Element>(sums[m][n], a[m], b[n / 2][n % 2 * 2], b[n / 2][n % 2 * 2 + 1]);
    }
  }

  // Calls `visit(row, column, sum)` for each of this lane's sums.
  template <typename Visit>
  DEVICE void for_each(Visit visit) const {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < Rows * Columns / 32; ++i) {
      const int m = i / 4 / (Columns / 8);
      const int n = i / 4 % (Columns / 8);
      visit(16 * m + i / 2 % 2 * 8 + lane / 4, 8 * n + lane % 4 * 2 + i % 2, sums[m][n][i % 4]);
    }
  }
};
