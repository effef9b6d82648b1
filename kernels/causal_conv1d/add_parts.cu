// Adds up the stretches' gradients of the filters and the biases, in a fixed order. A column of threads owns one.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/numbers.cuh"

extern "C" __global__ void __launch_bounds__(256)
    causal_conv1d_add_parts(const float* partials, DTYPE* filter_gradient, DTYPE* bias_gradient, const int sums,
                            const int parts) {
  __shared__ float others[256];
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  float total = 0;
  wait_for_previous_launch();
#pragma unroll 8
  for (int part = threadIdx.y; part < (index < sums ? parts : 0); part += blockDim.y)
    total += partials[static_cast<i64>(part) * sums + index];
  others[threadIdx.y * blockDim.x + threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.y != 0 || index >= sums) return;
  for (int y = 1; y < blockDim.y; ++y) total += others[y * blockDim.x + threadIdx.x];
  const int channel = index / (TAPS + 1);
  if (index % (TAPS + 1) < TAPS) {
    filter_gradient[index - channel] = from_float<DTYPE>(total);
  } else if (bias_gradient != nullptr) {
    bias_gradient[channel] = from_float<DTYPE>(total);
  }
}
