// Adds up each output's products, in the order of the taps. A thread owns SUM_VECTOR filters of one sorted row.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/divisor.cuh"
#include "kernels/device/vectors.cuh"

extern "C" __global__ void __launch_bounds__(256)
    sparse_conv3d_scatter(const float* partials, DTYPE* output, const int* order, const int* slots, const int outputs,
                          const int rows, const Divisor row_vectors) {
  const auto [row, vector] = row_vectors.divide(blockIdx.x * blockDim.x + threadIdx.x);
  if (row >= outputs) return;
  int own[TAPS];
#pragma unroll
  for (int tap = 0; tap < TAPS; ++tap) own[tap] = __ldg(slots + tap * rows + row);
  const i64 destination = __ldg(order + row);
  wait_for_previous_launch();
  float sums[SUM_VECTOR] = {};
#pragma unroll
  for (int tap = 0; tap < TAPS; ++tap) {
    Vector<float, SUM_VECTOR> product = {};
    if (own[tap] >= 0)
      product = load_vector<SUM_VECTOR>(partials + (i64{own[tap]} * row_vectors.value + vector) * SUM_VECTOR);
    add_vector(sums, product);
  }
  store_vector(output + (destination * row_vectors.value + vector) * SUM_VECTOR, sums);
}
