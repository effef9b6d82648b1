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

// The same for 1 to 8 numbers of 16 bits. A single one is too small for an asynchronous copy, and is copied at once.
template <int Count>
DEVICE void copy_numbers(u32 to, const void* from, bool valid) {
  if constexpr (Count == 1) {
    const u16 number = valid ? __ldg(static_cast<const u16*>(from)) : 0;
    asm volatile("st.shared.b16 [%0], %1;" ::"r"(to), "h"(number) : "memory");
  } else {
    copy_async<2 * Count>(to, from, valid);
  }
}

DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most `Pending` of this thread's groups are unfinished.
template <int Pending>
DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Runs a block's steps through a ring of `Stages`: `load(stage, step)` starts a step's copies, and `use(stage, step)`
// follows once they have arrived.
// One loop fills the pipeline and runs it, because with a cold cache every instruction has to come from memory too.
template <int Stages, typename Load, typename Use>
DEVICE void run_pipeline(int steps, Load load, Use use) {
#pragma unroll 1
  for (int step = 1 - Stages, stage = 0; step < steps; ++step) {
    if (step >= 0) {
      wait_for_copies<Stages - 2>();
      __syncthreads();
    }
    if (step + Stages - 1 < steps) load(stage, step + Stages - 1);
    commit_copies();
    stage = stage + 1 == Stages ? 0 : stage + 1;
    if (step >= 0) use(stage, step);
  }
}

// Copies the numbers x to x + 7 of a line of 16-bit ones, with zeros for those that it lacks. `from` points at number
// x, and is aligned to sixteen bytes.
DEVICE void copy_clipped_async(void* to, const void* from, int x, int line_length) {
  const int count = x > -8 ? larger(smaller(line_length - x, 8), 0) : 0;
  if (x >= 0 || count == 0) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(2 * count));
    return;
  }
  u32 words[4] = {};
#pragma unroll
  for (int i = 1; i < 8; ++i)
    words[i / 2] |= (x + i >= 0 && i < count ? u32{__ldg(static_cast<const u16*>(from) + i)} : 0) << (i % 2 * 16);
  *static_cast<uint4*>(to) = {words[0], words[1], words[2], words[3]};
}
