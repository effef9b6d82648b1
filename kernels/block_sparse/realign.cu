// The copy engine needs aligned tensors, so those that are not go through the workspace.
#include "kernels/device/integers.cuh"

extern "C" __global__ void block_sparse_realign(const u16* from, u16* to, const i64 count) {
  for (i64 i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) to[i] = from[i];
}
