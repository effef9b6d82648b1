// Copies from global to shared memory that bypass registers (sm_80).
#pragma once

#include "kernels/device/integers.cuh"

// Copies 4, 8 or 16 bytes, or writes zeros and reads nothing if `valid` is false.
template <int Bytes, bool KeepInL1 = false>
DEVICE void copy_async(u32 to, const void* from, bool valid = true) {
  if constexpr (Bytes == 16 && !KeepInL1) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(valid ? 16 : 0));
  } else {
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(Bytes),
                 "r"(valid ? Bytes : 0));
  }
}

DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most `Pending` of this thread's groups are unfinished.
template <int Pending>
DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Copies the first `bytes` of sixteen, and writes zeros for the rest.
DEVICE void copy_start_async(u32 to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
}
