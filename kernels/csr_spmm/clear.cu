// The product with a matrix that has no entries, which needs none of its tasks to be read.
#include "kernels/device/vectors.cuh"

extern "C" __global__ void csr_spmm_clear(decltype(word_of<WORD_BYTES>())* result, const i64 words) {
  for (i64 i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x) result[i] = {};
}
