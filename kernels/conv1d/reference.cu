// The definition, with a thread for each output.
#include "kernels/device/numbers.cuh"

struct Sizes {
  i64 rows, channels, length, out_length, taps, pad_left;
};

extern "C" __global__ void conv1d_reference(const DTYPE* input, const DTYPE* filters, DTYPE* output, Sizes z) {
  const i64 index = static_cast<i64>(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 row = index / z.out_length;
  if (row >= z.rows) return;
  const i64 first = index % z.out_length - z.pad_left;
  const DTYPE* filter = filters + row % z.channels * z.taps;
  float sum = 0;
  for (int tap = 0; tap < z.taps; ++tap) {
    if (first + tap >= 0 && first + tap < z.length)
      sum += to_float(filter[tap]) * to_float(input[row * z.length + first + tap]);
  }
  output[index] = from_float<DTYPE>(sum);
}
