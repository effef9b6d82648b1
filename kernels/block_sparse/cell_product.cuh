// A warp's products of its rows of the input with cells of the weights, on tensor cores. A cell is a block, or a
// quarter of one of 64. It is stored as matrices of eight rows by sixteen bytes, along the depth first.
//
// fp32 numbers are split into a high half that TF32 holds exactly and the rest, and three of the four products are
// kept, which is as accurate as fp32. The tensor cores round their sums towards zero, so each cell's is formed on its
// own and added outside them.
#pragma once

#include "kernels/block_sparse/shape.cuh"
#include "kernels/device/mma.cuh"

constexpr int cell_chunks = CELL / vector_size;
constexpr int cell_bytes = CELL * CELL * sizeof(Element);
constexpr int cell_matrices = cell_bytes / 128;

template <int Count>
struct Fragments {
  u32 words[Count];
};

DEVICE Fragments<cell_matrices> load_cell(u32 cell) {
  Fragments<cell_matrices> b;
  if constexpr (cell_matrices < 4) {
#pragma unroll
    for (int i = 0; i < cell_matrices; ++i)
      asm volatile("ld.shared.b32 %0, [%1];" : "=r"(b.words[i]) : "r"(cell + 128 * i + threadIdx.x % 32 * 4));
  } else {
#pragma unroll
    for (int i = 0; i < cell_matrices; i += 4)
      load_matrices(reinterpret_cast<u32(&)[4]>(b.words[i]), cell + 128 * i + threadIdx.x % 32 * 16);
  }
  return b;
}

// Sixteen rows of the stage's `entry`: for each chunk, the upper eight and then the lower.
DEVICE Fragments<2 * cell_chunks> load_rows(u32 tile, int first_row, int entry) {
  Fragments<2 * cell_chunks> a;
  const int lane = threadIdx.x % 32;
  tile += first_row * STEP_BYTES;
  if constexpr (cell_chunks == 1) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(a.words[0]), "=r"(a.words[1])
                 : "r"(tile + swizzled<STEP_BYTES>(lane % 16, entry)));
  } else {
#pragma unroll
    for (int i = 0; i < cell_chunks; i += 2)
      load_matrices(reinterpret_cast<u32(&)[4]>(a.words[2 * i]),
                    tile + swizzled<STEP_BYTES>(lane % 16, entry * cell_chunks + i + lane / 16));
  }
  return a;
}

DEVICE u32 high_half(u32 bits) { return bits & 0xFFFFE000; }
DEVICE u32 low_half(u32 bits) { return __float_as_uint(__uint_as_float(bits) - __uint_as_float(high_half(bits))); }

// Adds sixteen rows times the cell's outputs 8n to 8n + 7.
template <typename T = Element>
DEVICE void multiply_cell(float (&sums)[4], const Fragments<2 * cell_chunks>& a, const Fragments<cell_matrices>& b,
                          int n) {
  const u32* right = b.words + n * cell_chunks;
  if constexpr (is_same<T, float>) {
    float own[4] = {};
#pragma unroll
    for (int i = 0; i < cell_chunks; i += 2) {
      const u32* left = a.words + 2 * i;
      // The tensor cores ignore the bits that TF32 lacks, so a whole number serves as its own high half.
      mma_tf32(own, {low_half(left[0]), low_half(left[1]), low_half(left[2]), low_half(left[3])}, right[i],
               right[i + 1]);
      mma_tf32(own, {left[0], left[1], left[2], left[3]}, low_half(right[i]), low_half(right[i + 1]));
      mma_tf32(own, {left[0], left[1], left[2], left[3]}, right[i], right[i + 1]);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += own[i];
  } else if constexpr (cell_chunks == 1) {
    mma_shallow<T>(sums, a.words[0], a.words[1], right[0]);
  } else {
#pragma unroll
    for (int i = 0; i < cell_chunks; i += 2)
      mma<T>(sums, reinterpret_cast<const u32(&)[4]>(a.words[2 * i]), right[i], right[i + 1]);
  }
}
