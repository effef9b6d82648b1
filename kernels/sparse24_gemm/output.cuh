#pragma once

#include "kernels/hopper/plain_output.cuh"
#include "kernels/sparse24_gemm/plates.cuh"

enum Side { right, left };
constexpr Side side = SIDE;

// A row is a token and a column is an output, whichever way they lie in memory.
struct Output : PlainOutput {
  bool is_wide = true;

  DEVICE void store_wide(const float (&four)[4], int row, int column) const {
    if (side == right && is_wide) return PlainOutput::store_wide(four, row, column);
    if (row >= m) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (column + i < n)
        result[side == right ? row_offset(row) + column + i : static_cast<i64>(column + i) * m + row] =
            from_float<fp16>(four[i]);
    }
  }
};
