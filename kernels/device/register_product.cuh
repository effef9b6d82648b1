// A warpgroup's product whose left operand is in registers (sm_90a only).
#pragma once

#include "kernels/device/warpgroup.cuh"

// Before `begin_products`, this keeps the instructions that write the operands ahead of it.
template <int Count>
DEVICE void pin(u32 (&operands)[Count][4]) {
#pragma unroll
  for (int i = 0; i < 4 * Count; ++i) asm volatile("" : "+r"(operands[i / 4][i % 4])::"memory");
}

// sums += a * b, 16 deep. Each warp holds its sixteen rows of `a` in four words a lane, as for `mma`. They must not
// change until the product has been waited for.
#define REGISTER_WARPGROUP_PRODUCT(n, type, sums, a, b, b_transposed) \
  FORETUNE_REGISTER_PRODUCT(n, type, sums, a, b, b_transposed)

// The list of sums follows four operands, so the words of `a` travel in twos.
#define FORETUNE_REGISTER_PRODUCT(n, type, sums, a, b, b_transposed)                                              \
  {                                                                                                               \
    u64 front_ = u64{a[1]} << 32 | a[0], back_ = u64{a[3]} << 32 | a[2], right_ = b;                              \
    u32 adds_ = 1;                                                                                                \
    asm volatile(                                                                                                 \
        "{ .reg .pred adds; .reg .b32 a<4>; setp.ne.b32 adds, %3, 0; mov.b64 {a0, a1}, %0; mov.b64 {a2, a3}, %1;" \
        " wgmma.mma_async.sync.aligned.m64n" #n "k16.f32" FORETUNE_PTX_##type " {" FORETUNE_NAMES_##n             \
        "}, {a0, a1, a2, a3}, %2, adds, 1, 1, " #b_transposed "; }"                                               \
        : "+l"(front_), "+l"(back_), "+l"(right_), "+r"(adds_), FORETUNE_SUMS_##n(sums));                         \
  }
