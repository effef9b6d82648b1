// A whole program, as someone would write it who had never heard of foretune.
#include <cooperative_groups.h>
#include <stdio.h>

#include <cub/block/block_reduce.cuh>
#include <vector>

#define ITEMS 4

namespace program {

__constant__ float weights[4];
static __constant__ float scale;
__device__ float first_sums[2];

template <int Threads>
__global__ void weighted_sums(const float* matrix, float* sums, int cols) {
  static_assert(Threads != 96, "not this one");
  __shared__ typename cub::BlockReduce<float, Threads>::TempStorage storage;
  float sum = 0;
#pragma unroll ITEMS
  for (int i = cooperative_groups::this_thread_block().thread_rank(); i < cols; i += Threads)
    sum += matrix[blockIdx.x * cols + i] * weights[i % 4];
  sum = scale * cub::BlockReduce<float, Threads>(storage).Sum(sum);
  if (threadIdx.x != 0) return;
  sums[blockIdx.x] = sum;
  if (blockIdx.x < 2) first_sums[blockIdx.x] = sum;
}

}  // namespace program

int main() {
  const std::vector<int> sizes = {128};
  program::weighted_sums<128><<<1, 128>>>(nullptr, nullptr, sizes[0]);
  printf("%d\n", cudaDeviceSynchronize());
}
