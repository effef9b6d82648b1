// Prefix sums, and a stable radix sort built on them.
#include "kernels/device/integers.cuh"

constexpr int scan_threads = 256;
constexpr int scan_items = 8;
constexpr int sort_chunk = 512;

// Of the block's threads before this one. `total` is the whole block's.
DEVICE int sum_before(int own, int& total) {
  __shared__ int warp_sums[scan_threads / 32];
  int sum = own;
  for (int distance = 1; distance < 32; distance *= 2) {
    const int other = __shfl_up_sync(~0U, sum, distance);
    sum += threadIdx.x % 32 >= distance ? other : 0;
  }
  __syncthreads();
  if (threadIdx.x % 32 == 31) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();
  total = 0;
  for (int warp = 0; warp < scan_threads / 32; ++warp) {
    sum += warp < threadIdx.x / 32 ? warp_sums[warp] : 0;
    total += warp_sums[warp];
  }
  return sum - own;
}

// A block owns 2,048 numbers. Without `writes`, it leaves their sum in `block_sums`. With it, it replaces each by the
// sum of all before it; place `count` gets the total.
extern "C" __global__ void __launch_bounds__(scan_threads)
    sum_prefixes(int* numbers, const int count, int* block_sums, const int writes) {
  const int first = (blockIdx.x * scan_threads + threadIdx.x) * scan_items;
  int own[scan_items];
  int sum = 0;
  for (int i = 0; i < scan_items; ++i) sum += own[i] = first + i < count ? numbers[first + i] : 0;
  int total;
  int before = sum_before(sum, total);
  if (!writes) {
    if (threadIdx.x == 0) block_sums[blockIdx.x] = total;
    return;
  }
  sum = 0;
  for (int block = threadIdx.x; block < blockIdx.x; block += scan_threads) sum += block_sums[block];
  sum_before(sum, total);
  before += total;
  for (int i = 0; i < scan_items && first + i <= count; before += own[i++]) numbers[first + i] = before;
}

// A warp owns a chunk, and goes through it in order. `places` is [digit][chunk]. Without `moves`, it gets how many keys
// have each digit. With it, it holds where the first of them goes. Null values stand for the keys' own positions.
extern "C" __global__ void __launch_bounds__(32)
    sort_by_digit(const u64* keys, const int* values, const int count, const int shift, int* places, const int moves,
                  u64* moved_keys, int* moved_values) {
  __shared__ int next[256];
  for (int digit = threadIdx.x; digit < 256; digit += 32)
    next[digit] = moves ? places[digit * gridDim.x + blockIdx.x] : 0;
  __syncwarp();
#pragma unroll 4
  for (int i = blockIdx.x * sort_chunk + threadIdx.x; i - threadIdx.x < (blockIdx.x + 1) * sort_chunk; i += 32) {
    const u64 key = i < count ? keys[i] : 0;
    const int digit = i < count ? key >> shift & 255 : 256;
    const u32 alike = __match_any_sync(~0U, digit);
    const int rank = __popc(alike & ((1U << threadIdx.x) - 1));
    const int place = i < count ? next[digit] + rank : 0;
    __syncwarp();
    if (i < count && rank == 0) next[digit] += __popc(alike);
    __syncwarp();
    if (i >= count || !moves) continue;
    moved_keys[place] = key;
    moved_values[place] = values != nullptr ? values[i] : i;
  }
  for (int digit = threadIdx.x; digit < 256 && !moves; digit += 32)
    places[digit * gridDim.x + blockIdx.x] = next[digit];
}
