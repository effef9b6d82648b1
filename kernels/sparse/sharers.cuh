// In the products of a sparse row and a dense matrix, `lanes` neighbouring threads go along the dense rows, and
// `sharers` such groups share the sparse row's entries. Both are powers of two.
#pragma once

#include "kernels/device/vectors.cuh"

struct Sharing {
  int lane_bits, sharer_bits;

  DEVICE int lanes() const { return 1 << lane_bits; }
  DEVICE int sharers() const { return 1 << sharer_bits; }
  DEVICE int lane() const { return threadIdx.x & (lanes() - 1); }
  DEVICE int sharer() const { return threadIdx.x >> lane_bits & (sharers() - 1); }
  DEVICE int row_in_block() const { return threadIdx.x >> (lane_bits + sharer_bits); }
  DEVICE int rows_per_block() const { return blockDim.x >> (lane_bits + sharer_bits); }

  // Leaves the total with sharer 0. Every thread of the block must call it. If a row's threads span several warps,
  // `shared` has room for all threads' sums.
  template <int Count>
  DEVICE void add_up(float (&sums)[Count], float* shared) const {
    if (sharer_bits == 0) return;
    const int team = lanes() << sharer_bits;
    for (int distance = lanes(); distance < smaller(team, 32); distance *= 2) {
#pragma unroll
      for (float& sum : sums) sum += __shfl_xor_sync(~0U, sum, distance);
    }
    if (team <= 32) return;
#pragma unroll
    for (int i = 0; i < Count; ++i) shared[i * blockDim.x + threadIdx.x] = sums[i];
    __syncthreads();
    for (int other = larger(lanes(), 32); other < (sharer() == 0 ? team : 0); other += larger(lanes(), 32)) {
#pragma unroll
      for (int i = 0; i < Count; ++i) sums[i] += shared[i * blockDim.x + threadIdx.x + other];
    }
  }
};
