// The definition, with eight lanes for each output. Each block's share is summed in fp32, and the shares in double.
#include "kernels/device/numbers.cuh"

struct Sizes {
  i64 m, n, k, block;
};

extern "C" __global__ void block_sparse_reference(const int* offsets, const int* columns, const DTYPE* values,
                                                  const DTYPE* input, DTYPE* output, Sizes z) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.y + threadIdx.y;
  const i64 row = index / z.n;
  const i64 column = index % z.n;
  double sum = 0;
  for (int b = offsets[column / z.block]; row < z.m && b < offsets[column / z.block + 1]; ++b) {
    const DTYPE* weights = values + (b * z.block + column % z.block) * z.block;
    const i64 first = columns[b] * z.block;
    float share = 0;
    for (int i = threadIdx.x; i < z.block && first + i < z.k; i += 8)
      share += to_float(weights[i]) * to_float(input[row * z.k + first + i]);
    sum += share;
  }
  for (int distance = 4; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (row < z.m && threadIdx.x == 0) output[index] = from_float<DTYPE>(sum);
}
