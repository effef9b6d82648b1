// The definition on either side, with a thread for each result.
#include "kernels/sparse/row_product.cuh"

extern "C" __global__ void csr_spmm_reference(const int* offsets, const int* columns, const DTYPE* values,
                                              const DTYPE* dense, DTYPE* result, i64 rows, i64 cols, i64 n,
                                              int on_the_left) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index >= rows * n) return;
  const i64 row = index / n;
  const i64 token = index % n;
  result[on_the_left ? index : token * rows + row] =
      row_product(offsets + row, columns, values, dense + (on_the_left ? token : token * cols), on_the_left ? n : 1);
}
