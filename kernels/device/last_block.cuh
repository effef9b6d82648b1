#pragma once

#include "kernels/device/integers.cuh"

// Called by every thread of `blocks` blocks, after they wrote their partial results. True in the block that arrives
// last, which may then read them all. The counter starts at zero and is left at zero.
DEVICE bool arrives_last(u32* counter, int blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    u32 arrived;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(arrived)
                 : "l"(counter), "r"(blocks - 1)
                 : "memory");
    last = arrived == blocks - 1;
  }
  return __syncthreads_or(last);
}
