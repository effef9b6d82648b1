// The definition of a sparse matrix times a dense one, in double precision, with a thread for each result.
// With no values, every entry is 1.
#include "kernels/device/numbers.cuh"

extern "C" __global__ void sparse_product_reference(const int* offsets, const int* columns, const DTYPE* values,
                                                    const DTYPE* dense, DTYPE* result, i64 rows, i64 width) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= rows * width) return;
  double sum = 0;
#pragma unroll 4
  for (int i = offsets[index / width]; i < offsets[index / width + 1]; ++i)
    sum += static_cast<double>(values != nullptr ? to_float(values[i]) : 1) *
           to_float(dense[columns[i] * width + index % width]);
  result[index] = from_float<DTYPE>(sum);
}
