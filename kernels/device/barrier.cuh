// Barriers in shared memory that count arrivals and the copy engine's bytes (sm_90).
#pragma once

#include "kernels/device/integers.cuh"

struct Barrier {
  u32 address;

  DEVICE Barrier operator[](int index) const { return {address + 8 * index}; }

  DEVICE void initialise(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }

  DEVICE void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }

  // At the same barrier of another block of the cluster.
  DEVICE void arrive_in_block(int rank) const {
    asm volatile(
        "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there]; "
        "}" ::"r"(address),
        "r"(rank)
        : "memory");
  }

  DEVICE void arrive_expecting(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }

  // Until the phase of this parity is over. A new barrier lets a wait for parity 1 pass at once.
  DEVICE void wait(u32 parity) const {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            address),
        "r"(parity)
        : "memory");
  }
};

// After initialising barriers, and before the block's or cluster's barrier that lets others use them.
DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// True in one lane of a warp. Unlike a comparison, it tells the compiler so, which spares a loop over the lanes around
// each instruction that the warp issues as a whole.
DEVICE bool is_elected() {
  u32 elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xFFFFFFFF; selp.u32 %0, 1, 0, one; }" : "=r"(elected));
  return elected != 0;
}

// The compiler then knows that it is the same in all lanes.
DEVICE int warp_index() { return __shfl_sync(~0U, threadIdx.x / 32, 0); }

// A place in a ring of buffers, and the parity of the round.
struct RingPosition {
  int index = 0;
  u32 parity = 0;

  DEVICE void advance(int size) {
    if (++index < size) return;
    index = 0;
    parity ^= 1;
  }
};

// Like __syncthreads, for `threads` threads that name the same barrier, from 1 to 15.
DEVICE void sync_among(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// Counts this warp at such a barrier without waiting.
DEVICE void arrive_among(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
