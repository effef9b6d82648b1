// The copy engine (sm_90): one thread moves a box of a tensor. Coordinates are innermost first. What lies outside the
// tensor reads as zero and is not written.
#pragma once

#include "kernels/device/barrier.cuh"

// Pass it as a `const __grid_constant__` parameter.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

DEVICE void prefetch(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

// Orders this thread's ordinary accesses to shared memory before the copy engine's and the tensor cores'.
DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#define FORETUNE_LOAD(rank) "cp.async.bulk.tensor." #rank "d.shared::cluster.global.mbarrier::complete_tx::bytes"

DEVICE void load_box(u32 to, const TensorMap& map, Barrier done, int x, int y) {
  asm volatile(FORETUNE_LOAD(2) " [%0], [%1, {%3, %4}], [%2];" ::"r"(to), "l"(&map), "r"(done.address), "r"(x), "r"(y)
               : "memory");
}

DEVICE void load_box(u32 to, const TensorMap& map, Barrier done, int x, int y, int z) {
  asm volatile(FORETUNE_LOAD(3) " [%0], [%1, {%3, %4, %5}], [%2];" ::"r"(to), "l"(&map), "r"(done.address), "r"(x),
               "r"(y), "r"(z)
               : "memory");
}

DEVICE void load_box(u32 to, const TensorMap& map, Barrier done, int x, int y, int z, int w) {
  asm volatile(FORETUNE_LOAD(4) " [%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(to), "l"(&map), "r"(done.address), "r"(x),
               "r"(y), "r"(z), "r"(w)
               : "memory");
}

// To the same place, and the same barrier, in each block of the cluster whose bit is set.
DEVICE void broadcast_box(u32 to, const TensorMap& map, Barrier done, u16 blocks, int x, int y) {
  asm volatile(FORETUNE_LOAD(2) ".multicast::cluster [%0], [%1, {%4, %5}], [%2], %3;" ::"r"(to), "l"(&map),
               "r"(done.address), "h"(blocks), "r"(x), "r"(y)
               : "memory");
}

DEVICE void broadcast_box(u32 to, const TensorMap& map, Barrier done, u16 blocks, int x, int y, int z) {
  asm volatile(FORETUNE_LOAD(3) ".multicast::cluster [%0], [%1, {%4, %5, %6}], [%2], %3;" ::"r"(to), "l"(&map),
               "r"(done.address), "h"(blocks), "r"(x), "r"(y), "r"(z)
               : "memory");
}

#undef FORETUNE_LOAD

// With an im2col map: for a run of windows that starts at (x, y) of an image, the pixel at one offset into each.
DEVICE void load_windows(u32 to, const TensorMap& map, Barrier done, int channel, int x, int y, int image, u16 across,
                         u16 down) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(done.address), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(across), "h"(down)
      : "memory");
}

// Plain bytes: both addresses and the size are multiples of 16.
DEVICE void load_bytes(u32 to, const void* from, u32 bytes, Barrier done) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(done.address)
               : "memory");
}

DEVICE void broadcast_bytes(u32 to, const void* from, u32 bytes, Barrier done, u16 blocks) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, [%3], "
      "%4;" ::"r"(to),
      "l"(from), "r"(bytes), "r"(done.address), "h"(blocks)
      : "memory");
}

// Starts a store from shared memory. Its writers must have called `fence_async_proxy`.
DEVICE void store_box(const TensorMap& map, u32 from, int x, int y, int z) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];" ::"l"(&map), "r"(from),
               "r"(x), "r"(y), "r"(z)
               : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

DEVICE void store_bytes(void* to, u32 from, u32 bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from), "r"(bytes)
               : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Until this thread's stores have read their shared memory.
DEVICE void wait_until_stores_have_read() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
