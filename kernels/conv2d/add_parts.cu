// Adds the parts of the depth that met in the workspace. A column of threads owns RESULT_VECTOR neighbouring results.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/device/dependent_launch.cuh"

constexpr int threads = 256;

extern "C" __global__ void __launch_bounds__(threads)
    conv2d_add_parts(const float* partials, Element* result, const Element* bias, const Element* residual,
                     const int result_size, const int parts, const __grid_constant__ Shape shape) {
  __shared__ Vector<float, RESULT_VECTOR> others[threads];
  const u32 offset = (blockIdx.x * blockDim.x + threadIdx.x) * RESULT_VECTOR;
  float sums[RESULT_VECTOR] = {};
  wait_for_previous_launch();
#pragma unroll 8
  for (int part = threadIdx.y; part < (offset < result_size ? parts : 0); part += blockDim.y)
    add_vector(sums, load_vector<RESULT_VECTOR>(partials + static_cast<i64>(part) * result_size + offset));
  others[threadIdx.y * blockDim.x + threadIdx.x] = Vector<float, RESULT_VECTOR>::from(sums);
  __syncthreads();
  if (threadIdx.y != 0 || offset >= result_size) return;
  for (int y = 1; y < blockDim.y; ++y) add_vector(sums, others[y * blockDim.x + threadIdx.x]);
  Epilogue{shape, result, bias, residual}.finish(sums, offset, offset % shape.result_pitch);
}
