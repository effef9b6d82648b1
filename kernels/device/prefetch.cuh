#pragma once

#include "kernels/device/vectors.cuh"

// Has the grid ask for the start of an array, one line a thread. In a small launch whose loads depend on one another,
// the later ones then find their data in the cache instead of going to memory in turn.
DEVICE void prefetch_together(const void* array, int bytes) {
  const u32 line = threadIdx.x * (gridDim.x * gridDim.y) + blockIdx.y * gridDim.x + blockIdx.x;
  if (line < ceil_div(bytes, 128)) prefetch_line(static_cast<const char*>(array) + 128 * line);
}
