// The dense product with the pruned weights, on CUDA cores. A block owns 64 by 64 results, and a thread four by four.
#include "kernels/device/numbers.cuh"

extern "C" __global__ void sparse24_reference(const DTYPE* dense, const DTYPE* input, DTYPE* output, int m, int n,
                                              int k, int on_the_left) {
  __shared__ float tokens[16][65];
  __shared__ float weights[16][65];
  const i64 first_token = static_cast<i64>(blockIdx.x) * 64;
  const i64 first_output = static_cast<i64>(blockIdx.y) * 64;
  float sums[4][4] = {};
  for (i64 start = 0; start < k; start += 16) {
    const i64 depth = start + threadIdx.x;
    __syncthreads();
    for (int i = threadIdx.y; i < 64; i += 16) {
      const i64 token = first_token + i;
      tokens[threadIdx.x][i] =
          token < m && depth < k ? to_float(input[on_the_left ? depth * m + token : token * k + depth]) : 0;
      weights[threadIdx.x][i] = first_output + i < n && depth < k ? to_float(dense[(first_output + i) * k + depth]) : 0;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 256; ++i)
      sums[i / 4 % 4][i % 4] +=
          tokens[i / 16][threadIdx.y + i / 4 % 4 * 16] * weights[i / 16][threadIdx.x + i % 4 * 16];
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const i64 token = first_token + threadIdx.y + i / 4 * 16;
    const i64 column = first_output + threadIdx.x + i % 4 * 16;
    if (token < m && column < n)
      output[on_the_left ? column * m + token : token * n + column] = from_float<DTYPE>(sums[i / 4][i % 4]);
  }
}
