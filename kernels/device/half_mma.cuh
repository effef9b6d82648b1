// The shallow and the sparse `mma.sync` of mma.cuh, for either 16-bit type.
#pragma once

#include "kernels/device/mma.cuh"

template <typename T>
DEVICE void mma_shallow(float (&sums)[4], u32 a0, u32 a1, u32 b) {
  require_half<T>();
  if constexpr (is_same<T, fp16>) return mma_shallow(sums, a0, a1, b);
  asm("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a0), "r"(a1), "r"(b));
}

template <int Selector, typename T>
DEVICE void mma_sparse(float (&sums)[4], const u32 (&a)[4], const u32 (&b)[4], u32 metadata) {
  require_half<T>();
  if constexpr (is_same<T, fp16>) return mma_sparse<Selector>(sums, a, b, metadata);
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.bf16.bf16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, %13;"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(metadata),
        "n"(Selector));
}
