// Four warps' asynchronous tensor-core products, with operands in shared memory (sm_90a only).
//
// A product is 64 by N. Warp w's lane 4g+t holds, of each eight columns, 2t and 2t+1 of the rows 16w+g and 16w+g+8.
#pragma once

#include "kernels/device/tile.cuh"
#include "kernels/device/warpgroup_operands.cuh"

// A tile as the copy engine writes it: rows of RowBytes, with the swizzle of that width. A transposed operand that is
// wider than one row goes on in the next tile, `tile_bytes` later. Adding 1 moves the start by 16 bytes.
template <int RowBytes>
DEVICE u64 operand_at(u32 address, u32 tile_bytes = 16, u32 eight_rows_bytes = 8 * RowBytes) {
  constexpr u32 swizzle = RowBytes == 128 ? 1 : RowBytes == 64 ? 2 : 3;
  return u64{swizzle << 30 | eight_rows_bytes >> 4} << 32 | (tile_bytes >> 4 << 16 | (address & 0x3FFFF) >> 4);
}

// The `wgmma` operand for sixteen positions of a tile's depth. With Major::side, it goes on in the tiles that follow.
template <Major Order, int Rows, int Columns>
DEVICE u64 operand_of(const Tile<Rows, Columns>& tile, int depth) {
  return operand_at<2 * Columns>(tile.address(), sizeof tile) + depth * (Order == Major::depth ? 1 : Columns) / 8;
}

// With no swizzle: matrices of eight rows by sixteen bytes, which follow each other along the depth. The next eight
// rows start `group_bytes` later.
DEVICE u64 plain_operand_at(u32 address, u32 group_bytes) {
  return u64{group_bytes >> 4} << 32 | (128 >> 4 << 16 | (address & 0x3FFFF) >> 4);
}

// Before the first product that uses registers which other instructions wrote.
DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
DEVICE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The compiler does not know that products are asynchronous. This keeps uses of the sums on their side of a wait.
template <int Rows, int Count>
DEVICE void pin(float (&sums)[Rows][Count]) {
#pragma unroll
  for (int i = 0; i < Rows * Count; ++i) asm volatile("" : "+f"(sums[i / Count][i % Count])::"memory");
}

// A whole warpgroup gives registers back, or takes them.
template <int Count>
DEVICE void lower_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count>
DEVICE void raise_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// sums += a * b, 16 deep. `n`, `type` and the two 0 or 1 that say whether a and b are transposed may be macros.
// A sparse product is 32 deep, and `a` holds the two of every four numbers that `metadata` places.
#define WARPGROUP_PRODUCT(n, type, sums, a, b, a_transposed, b_transposed) \
  FORETUNE_PRODUCT(n, type, "", "k16", "", sums, a, b, 0, a_transposed, b_transposed)
#define SPARSE_WARPGROUP_PRODUCT(n, type, sums, a, b, metadata, selector, b_transposed) \
  FORETUNE_PRODUCT(n, type, ".sp", "k32", ", %3, " #selector, sums, a, b, metadata, 0, b_transposed)

// The same with `a` in registers, as `mma` takes it for the warp's sixteen rows. They are in use until a wait.
#define WARPGROUP_PRODUCT_OF_REGISTERS(n, type, sums, a, b, b_transposed) \
  FORETUNE_PRODUCT_OF_REGISTERS(n, type, sums, a, b, b_transposed)
#define FORETUNE_PRODUCT_OF_REGISTERS(n, type, sums, a, b, b_transposed)                                          \
  {                                                                                                               \
    u64 low_ = u64{(a)[1]} << 32 | (a)[0], high_ = u64{(a)[3]} << 32 | (a)[2], right_ = b;                        \
    u32 adds_ = 1;                                                                                                \
    asm volatile(                                                                                                 \
        "{ .reg .pred adds; .reg .b32 a<4>; setp.ne.b32 adds, %3, 0; mov.b64 {a0, a1}, %0; mov.b64 {a2, a3}, %1;" \
        " wgmma.mma_async.sync.aligned.m64n" #n "k16.f32" FORETUNE_PTX_##type " {" FORETUNE_NAMES_##n             \
        "}, {a0, a1, a2, a3}, %2, adds, 1, 1, " #b_transposed "; }"                                               \
        : "+l"(low_), "+l"(high_), "+l"(right_), "+r"(adds_), FORETUNE_SUMS_##n(sums));                           \
  }

// Inputs are written as outputs too, which gives them the first numbers.
#define FORETUNE_PRODUCT(n, type, kind, depth, extra, sums, a, b, metadata, a_transposed, b_transposed)              \
  {                                                                                                                  \
    u64 left_ = a, right_ = b;                                                                                       \
    u32 adds_ = 1, metadata_ = metadata;                                                                             \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %2, 0; wgmma.mma_async" kind ".sync.aligned.m64n" #n depth    \
                 ".f32" FORETUNE_PTX_##type " {" FORETUNE_NAMES_##n "}, %0, %1" extra ", adds, 1, 1, " #a_transposed \
                                                                    ", " #b_transposed "; }"                         \
                 : "+l"(left_), "+l"(right_), "+r"(adds_), "+r"(metadata_), FORETUNE_SUMS_##n(sums));                \
  }

// The inverse of `load_matrices<true>`: lanes 8i to 8i+7 give the addresses of the columns of matrix i.
DEVICE void store_transposed(u32 address, u32 m0, u32 m1, u32 m2, u32 m3) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(m0),
               "r"(m1), "r"(m2), "r"(m3)
               : "memory");
}

// The inverse of `load_matrices`.
DEVICE void store_matrices(u32 address, const u32 (&matrices)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(matrices[0]),
               "r"(matrices[1]), "r"(matrices[2]), "r"(matrices[3])
               : "memory");
}
