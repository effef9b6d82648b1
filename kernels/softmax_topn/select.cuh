// A block's search for the n largest of many distinct keys. `each(visit)` passes this thread's share of them.
#pragma once

#include "kernels/device/integers.cuh"

using Key = u64;

// Orders as the value does, and among equal values puts the lower position first. No key is 0.
DEVICE Key key_of(float value, u32 position) {
  const u32 bits = __float_as_uint(value + 0.0F);
  return Key{bits ^ (static_cast<int>(bits) >> 31 | 0x80000000)} << 32 | ~position;
}
DEVICE u32 position_of(Key key) { return ~static_cast<u32>(key); }
DEVICE float value_of(Key key) {
  const u32 bits = key >> 32;
  return __uint_as_float(bits ^ (static_cast<int>(~bits) >> 31 | 0x80000000));
}

DEVICE Key warp_largest(Key key) {
  const u32 high = __reduce_max_sync(~0U, static_cast<u32>(key >> 32));
  return Key{high} << 32 | __reduce_max_sync(~0U, key >> 32 == high ? static_cast<u32>(key) : 0);
}

constexpr int max_n = 256;

// Lives in shared memory.
struct KeyList {
  Key keys[2 * max_n + 32];
  int count;
};

template <int Threads>
struct Selector {
  alignas(16) int histogram[256];
  Key largest[32];
  Key smallest[32];

  // A key that n or a few more of those from `floor` up reach; `floor` itself if there are not that many. Each round
  // spreads the keys that are left over 256 bins. One round is the rule, and ties cost no more than a second.
  template <typename Each>
  DEVICE Key threshold(Each each, Key floor, int n) {
    const int lane = threadIdx.x % 32;
    int wanted = n;
    for (Key ceiling = ~Key{0};;) {
      Key high = 0;
      Key inverted_low = 0;
      each([&](Key key) {
        if (key < floor || key > ceiling) return;
        high = max(high, key);
        inverted_low = max(inverted_low, ~key);
      });
      high = warp_largest(high);
      inverted_low = warp_largest(inverted_low);
      if (lane == 0) largest[threadIdx.x / 32] = high, smallest[threadIdx.x / 32] = inverted_low;
      for (int bin = threadIdx.x; bin < 256; bin += Threads) histogram[bin] = 0;
      __syncthreads();
      high = warp_largest(largest[lane % (Threads / 32)]);
      const Key low = ~warp_largest(smallest[lane % (Threads / 32)]);
      const int shift = larger(56 - __clzll(high - low), 0);
      each([&](Key key) {
        if (key >= low && key <= high) atomicAdd(histogram + 255 - static_cast<int>((key - low) >> shift), 1);
      });
      __syncthreads();

      // Every warp finds the bin that holds the last wanted key. Bins go from the highest down, eight to a lane.
      const int4 halves[2] = {reinterpret_cast<const int4*>(histogram)[2 * lane],
                              reinterpret_cast<const int4*>(histogram)[2 * lane + 1]};
      __syncthreads();
      int counts[8] = {halves[0].x, halves[0].y, halves[0].z, halves[0].w,
                       halves[1].x, halves[1].y, halves[1].z, halves[1].w};
#pragma unroll
      for (int i = 1; i < 8; ++i) counts[i] += counts[i - 1];
      int through = counts[7];
#pragma unroll
      for (int distance = 1; distance < 32; distance *= 2) {
        const int before = __shfl_up_sync(~0U, through, distance);
        through += lane >= distance ? before : 0;
      }
      int short_bins = 0;
      int above = 0;
      int reached = 1 << 30;
#pragma unroll
      for (const int count : counts) {
        const int total = through - counts[7] + count;
        short_bins += total < wanted;
        above = total < wanted ? total : above;
        reached = total < wanted ? reached : smaller(reached, total);
      }
      short_bins = __reduce_add_sync(~0U, short_bins);
      if (short_bins == 256) return floor;
      floor = low + (static_cast<Key>(255 - short_bins) << shift);
      if (__reduce_min_sync(~0U, reached) <= wanted + n / 4 + 8) return floor;
      wanted -= __reduce_max_sync(~0U, above);
      ceiling = floor + min(high - floor, (Key{1} << shift) - 1);
    }
  }

  // Lists the keys from `floor` up, after raising it if they are too many. The list starts empty.
  template <typename Each>
  DEVICE void gather(Each each, Key& floor, int n, KeyList& list) {
    const int capacity = 2 * n + 32;
    for (;;) {
      each([&](Key key) {
        const int place = key >= floor ? atomicAdd(&list.count, 1) : capacity;
        if (place < capacity) list.keys[place] = key;
      });
      __syncthreads();
      if (list.count <= capacity) return;
      floor = threshold(each, floor, n);
      if (threadIdx.x == 0) list.count = 0;
      __syncthreads();
    }
  }

  // Calls `place(rank, key)` for the n largest. Where there are threads to spare, several count for one key.
  template <typename Place>
  static DEVICE void rank(const KeyList& list, int n, Place place) {
    const int count = list.count;
    const int bits = (2 * count <= Threads) + (4 * count <= Threads) + (8 * count <= Threads);
    for (int first = threadIdx.x / 32 * 32 >> bits; first < count; first += Threads) {
      const int own = first + (threadIdx.x % 32 >> bits);
      const Key key = own < count ? list.keys[own] : 0;
      int larger_keys = 0;
#pragma unroll 4
      for (int other = threadIdx.x & ((1 << bits) - 1); other < count; other += 1 << bits)
        larger_keys += list.keys[other] > key;
      for (int bit = 0; bit < bits; ++bit) larger_keys += __shfl_xor_sync(~0U, larger_keys, 1 << bit);
      if (own < count && larger_keys < n && threadIdx.x % (1 << bits) == 0) place(larger_keys, key);
    }
  }
};
