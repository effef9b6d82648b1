// Blocks of one cluster can wait for each other and read each other's shared memory (sm_90).
// On older devices these do nothing, and the hardware rules never let a cluster be launched there.
#pragma once

#include "kernels/device/integers.cuh"

DEVICE void cluster_arrive() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
#endif
}

// For when only this block's reads of the others must be over, so its stores need not be waited for.
DEVICE void cluster_arrive_relaxed() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#endif
}

DEVICE void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait.acquire.aligned;" ::: "memory");
#endif
}

// The same place in the shared memory of the block with this rank.
template <typename T>
DEVICE T* in_block(T* shared, int rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
#endif
  return shared;
}
