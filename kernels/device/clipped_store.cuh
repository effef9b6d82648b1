#pragma once

#include "kernels/device/vectors.cuh"

// Stores those of the values that fall within a row of `columns` numbers. `is_wide` says that the row's address and
// length are multiples of a whole vector.
template <int Count, typename T>
DEVICE void store_clipped(T* row, int column, int columns, bool is_wide, const float (&values)[Count]) {
  if (is_wide && column < columns) return store_vector(row + column, values);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (column + i < columns) row[column + i] = from_float<T>(values[i]);
  }
}
