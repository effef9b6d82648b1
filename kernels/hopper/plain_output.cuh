#pragma once

#include "kernels/device/vectors.cuh"

// A consumer's `Output` for a row-major matrix, m by n, with nothing fused. n is a multiple of 8.
struct PlainOutput {
  fp16* result;
  int m, n;
  static constexpr const fp16* residual = nullptr;

  DEVICE int columns() const { return n; }
  DEVICE i64 row_offset(int row) const { return row < m ? static_cast<i64>(row) * n : -1; }
  DEVICE bool is_fused() const { return false; }
  DEVICE u32 finish_pair(u32 pair, u32) const { return pair; }

  DEVICE void store_wide(const float (&four)[4], int row, int column) const {
    if (row < m && column < n) store_vector(result + row_offset(row) + column, four);
  }
};
