#pragma once

#include "kernels/sparse24_gemm/plates.cuh"

enum Side { right, left };
constexpr Side side = SIDE;

// A row is a token and a column is an output, whichever way they lie in memory.
struct Output {
  const Shape& shape;
  fp16* result;
  bool is_wide = true;
  static constexpr const fp16* residual = nullptr;

  DEVICE int columns() const { return shape.n; }
  DEVICE i64 row_offset(int row) const { return row < shape.m ? static_cast<i64>(row) * shape.n : -1; }
  DEVICE bool is_fused() const { return false; }
  DEVICE u32 finish_pair(u32 pair, u32) const { return pair; }

  DEVICE void store_wide(const float (&four)[4], int row, int column) const {
    if (row >= shape.m || column >= shape.n) return;
    if (side == right && is_wide) return store_vector(result + row_offset(row) + column, four);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (column + i < shape.n)
        result[side == right ? row_offset(row) + column + i : static_cast<i64>(column + i) * shape.m + row] =
            from_float<fp16>(four[i]);
    }
  }
};
