#pragma once

#include "kernels/device/numbers.cuh"

// The sparse row from ends[0] to ends[1], times a vector whose numbers are `pitch` apart, in double precision.
// With no values, every entry is 1.
template <typename T>
DEVICE T row_product(const int* ends, const int* columns, const T* values, const T* vector, i64 pitch) {
  double sum = 0;
#pragma unroll 4
  for (int i = ends[0]; i < ends[1]; ++i)
    sum += static_cast<double>(values != nullptr ? to_float(values[i]) : 1) * to_float(vector[columns[i] * pitch]);
  return from_float<T>(sum);
}
