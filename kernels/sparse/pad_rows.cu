// Wide copies need rows that start at multiples of sixteen bytes, so a matrix that lacks them goes through the
// workspace, padded with zeros.
#include "kernels/device/dependent_launch.cuh"

extern "C" __global__ void sparse_pad_rows(const u16* from, u16* to, const int rows, const int length,
                                           const int pitch) {
  let_next_launch_start();
  for (i64 i = blockIdx.x * blockDim.x + threadIdx.x; i < static_cast<i64>(rows) * pitch; i += gridDim.x * blockDim.x)
    to[i] = i % pitch < length ? from[i / pitch * length + i % pitch] : 0;
}
