#pragma once

#include "kernels/device/clipped_store.cuh"

// A row-major result with nothing fused: an `Output` for spilled sums or, if it is wide, for a Hopper consumer.
template <typename Element>
struct MatrixOutput {
  Element* result;
  int rows, row_length;
  // Whether every row starts at a multiple of a whole store.
  bool is_wide = true;
  static constexpr const Element* residual = nullptr;

  DEVICE int columns() const { return row_length; }
  DEVICE i64 row_offset(int row) const { return row < rows ? static_cast<i64>(row) * row_length : -1; }
  DEVICE bool is_fused() const { return false; }
  DEVICE u32 finish_pair(u32 pair, u32) const { return pair; }

  DEVICE void store_wide(const float (&four)[4], int row, int column) const {
    if (row < rows) store_clipped(result + row_offset(row), column, row_length, is_wide, four);
  }
};
