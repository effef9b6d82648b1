// Lets a launch that the spec marks `overlaps` start while the one before it still runs (sm_90).
#pragma once

#include "kernels/device/integers.cuh"

DEVICE void let_next_launch_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Until the previous launch has ended and its writes can be seen.
DEVICE void wait_for_previous_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
