// A warp's tensor-core instructions (sm_80), and the shared-memory layout that feeds them.
#pragma once

#include "kernels/device/numbers.cuh"

// The byte offset of a 16-byte chunk in a tile whose rows have RowBytes. Any eight neighbouring rows keep one column
// of chunks in different banks. For rows of up to 128 bytes this is the copy engine's swizzle of that width.
template <int RowBytes>
DEVICE u32 swizzled(int row, int chunk) {
  constexpr int rows_per_line = larger(128 / RowBytes, 1);
  constexpr int mask = smaller(RowBytes / 16, 8) - 1;
  return row * RowBytes + ((chunk ^ (row / rows_per_line & mask)) << 4);
}

// Loads four 8x8 matrices of 16-bit numbers. Lanes 8i to 8i+7 give the addresses of matrix i's rows.
template <bool Transposed = false>
DEVICE void load_matrices(u32 (&out)[4], u32 row_address) {
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(row_address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(row_address));
  }
}

// Inline PTX must be a literal, so this writes an instruction once for each type.
#define FORETUNE_FOR_TYPE(T, instruction) \
  require_half<T>();                      \
  if constexpr (is_same<T, fp16>) {       \
    instruction("f16");                   \
  } else {                                \
    instruction("bf16");                  \
  }

// sums (16x8) += a (16x16) * b (16x8). Lane 4g+t holds columns 2t and 2t+1 of rows g and g+8 of the sums.
template <typename T>
DEVICE void mma(float (&sums)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#define FORETUNE_MMA(type)                                                   \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  FORETUNE_FOR_TYPE(T, FORETUNE_MMA)
#undef FORETUNE_MMA
}

// The same, eight deep.
template <typename T>
DEVICE void mma_shallow(float (&sums)[4], u32 a0, u32 a1, u32 b){
#define FORETUNE_MMA(type)                                                                                             \
  asm("mma.sync.aligned.m16n8k8.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                                     \
      : "r"(a0), "r"(a1), "r"(b))
    FORETUNE_FOR_TYPE(T, FORETUNE_MMA)
#undef FORETUNE_MMA
}

// The same for the upper 19 bits of fp32 numbers, eight deep.
DEVICE void mma_tf32(float (&sums)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// sums (16x8) += a (16x32, two of every four) * b (32x8). A nibble of the metadata holds the two places in a
// group. Of each four lanes, lane 2 * Selector has the first four groups and the next lane the last four, each with
// row g in the low half and row g + 8 in the high.
template <int Selector, typename T>
DEVICE void mma_sparse(float (&sums)[4], const u32 (&a)[4], const u32 (&b)[4], u32 metadata) {
#define FORETUNE_MMA(type)                                                                                     \
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32." type "." type                              \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, %13;"               \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                             \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]), "r"(metadata), \
        "n"(Selector))
  FORETUNE_FOR_TYPE(T, FORETUNE_MMA)
#undef FORETUNE_MMA
}

// Four neighbouring lanes hold four items of `Size` values each. Lane t ends up with every lane's item t.
template <int Size, typename T>
DEVICE void transpose_in_quad(T (&values)[4 * Size]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2) {
    const bool upper = threadIdx.x & bit;
#pragma unroll
    for (int i = 0; i < 4 * Size; ++i) {
      if (i & Size * bit) continue;
      const T received = __shfl_xor_sync(~0U, upper ? values[i] : values[i + Size * bit], bit);
      values[i] = upper ? received : values[i];
      values[i + Size * bit] = upper ? values[i + Size * bit] : received;
    }
  }
}
