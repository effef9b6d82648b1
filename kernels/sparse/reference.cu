// The definition of a sparse matrix times a dense one, with a thread for each result.
#include "kernels/sparse/row_product.cuh"

extern "C" __global__ void sparse_product_reference(const int* offsets, const int* columns, const DTYPE* values,
                                                    const DTYPE* dense, DTYPE* result, i64 rows, i64 width) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < rows * width)
    result[index] = row_product(offsets + index / width, columns, values, dense + index % width, width);
}
