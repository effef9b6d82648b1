// A thread owns one filter of one output, and reads the plain table of neighbours, [output][tap].
#include "kernels/device/numbers.cuh"

extern "C" __global__ void sparse_conv3d_reference(const DTYPE* input, const DTYPE* weights, DTYPE* output,
                                                   const int* table, const int outputs, const int taps, const int c,
                                                   const int k) {
  const i64 row = static_cast<i64>(blockIdx.x) * blockDim.y + threadIdx.y;
  if (row >= outputs) return;
  for (int filter = 0; filter < k; ++filter) {
    double sum = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const i64 source = table[row * taps + tap];
      float part = 0;
      for (int channel = threadIdx.x; channel < c && source >= 0; channel += 8)
        part += to_float(input[source * c + channel]) *
                to_float(weights[(static_cast<i64>(filter) * taps + tap) * c + channel]);
      sum += part;
    }
    const u32 eight = 0xFFU << (threadIdx.y % 4 * 8);
    for (int distance = 1; distance < 8; distance *= 2) sum += __shfl_xor_sync(eight, sum, distance);
    if (threadIdx.x == 0) output[row * k + filter] = from_float<DTYPE>(sum);
  }
}
