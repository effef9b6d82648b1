// A column of threads owns one weight of the tap blockIdx.y, and reads the plain table of neighbours, [output][tap].
#include "kernels/device/numbers.cuh"

extern "C" __global__ void __launch_bounds__(1024)
    sparse_conv3d_weights_reference(const DTYPE* input, const DTYPE* gradient, DTYPE* result, const int* table,
                                    const int outputs, const int c, const int k) {
  __shared__ double shares[32][32];
  const i64 filter = (blockIdx.x * 32 + threadIdx.x) / c;
  const i64 channel = (blockIdx.x * 32 + threadIdx.x) % c;
  double sum = 0;
#pragma unroll 4
  for (i64 output = threadIdx.y; output < (filter < k ? outputs : 0); output += 32) {
    const i64 source = table[output * gridDim.y + blockIdx.y];
    if (source >= 0) sum += to_float(gradient[output * k + filter]) * to_float(input[source * c + channel]);
  }
  shares[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0 || filter >= k) return;
  for (int other = 1; other < 32; ++other) sum += shares[other][threadIdx.x];
  result[(filter * gridDim.y + blockIdx.y) * c + channel] = from_float<DTYPE>(sum);
}
