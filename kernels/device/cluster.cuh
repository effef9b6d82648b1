// Blocks of one cluster can wait for each other and read each other's shared memory (sm_90).
// On older devices these do nothing, and the hardware rules never let a cluster be launched there.
#pragma once

#include "kernels/device/integers.cuh"

// Says that this thread has come this far. It orders no memory.
DEVICE void cluster_arrive() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#endif
}

DEVICE void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
#endif
}

// Like __syncthreads for the cluster.
DEVICE void cluster_sync() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
#endif
  cluster_wait();
}

// The same without the costly fence, where a block has written only to its own shared memory.
DEVICE void cluster_sync_shared() {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
#elif __CUDA_ARCH__ >= 900
  asm volatile("fence.acq_rel.cluster;" ::: "memory");
#endif
  cluster_arrive();
  cluster_wait();
}

// The same place in the shared memory of the block with this rank.
template <typename T>
DEVICE T* in_block(T* shared, int rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
#endif
  return shared;
}

// Writes to the same place in another block, and counts the bytes at that block's barrier.
DEVICE void send_to_block(int rank, u32 address, u32 barrier, const float (&values)[4]) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "{ .reg .b32 to, done; mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 done, %2, %0;"
      " st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [to], {%3, %4, %5, %6}, [done]; }" ::"r"(
          rank),
      "r"(address), "r"(barrier), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
      : "memory");
#endif
}
