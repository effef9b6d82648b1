// Prefix sums, and a stable merge sort. A cloud is small enough that a sort's time is its number of launches.
#include "kernels/device/integers.cuh"
#include "kernels/sparse_conv3d/sort_sizes.cuh"

using namespace foretune::sorting;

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

// A block sorts one run in place, by a bitonic network.
extern "C" __global__ void __launch_bounds__(first_run / 2) sort_runs(u64* keys, int* positions, const int count) {
  __shared__ u64 run[first_run];
  __shared__ u16 places[first_run];
  const int first = blockIdx.x * first_run;
  for (int i = threadIdx.x; i < first_run; i += first_run / 2) {
    run[i] = first + i < count ? keys[first + i] : ~u64{0};
    places[i] = i;
  }
  __syncthreads();
  for (int size = 2; size <= first_run; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const int a = 2 * threadIdx.x - (threadIdx.x & (distance - 1));
      const int b = a + distance;
      const u64 key_a = run[a], key_b = run[b];
      const u16 place_a = places[a], place_b = places[b];
      if ((key_a > key_b || (key_a == key_b && place_a > place_b)) == ((a & size) == 0)) {
        run[a] = key_b;
        run[b] = key_a;
        places[a] = place_b;
        places[b] = place_a;
      }
      // Up to a distance of 32, a warp keeps to its own 64 keys.
      if (distance > 32 || (distance == 1 && size > 32)) {
        __syncthreads();
      } else {
        __syncwarp();
      }
    }
  }
  for (int i = threadIdx.x; i < smaller(first_run, count - first); i += first_run / 2) {
    keys[first + i] = run[i];
    positions[first + i] = first + places[i];
  }
}

// A thread owns a key, and counts those that go before it in each run of its group. `run` is a power of two.
extern "C" __global__ void merge_runs(const u64* keys, const int* positions, const int count, const int run,
                                      u64* merged_keys, int* merged_positions) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const int first = i & -(ways * run);
  const int own = (i - first) / run;
  const u64 key = keys[i];
  int before[ways] = {};
  for (int step = run; step > 0; step /= 2) {
#pragma unroll
    for (int way = 0; way < ways; ++way) {
      const int probe = first + way * run + before[way] + step - 1;
      const bool exists = way != own && before[way] + step <= run && probe < count;
      const u64 other = __ldg(keys + (exists ? probe : i));
      if (exists && (other < key || (other == key && way < own))) before[way] += step;
    }
  }
  int place = i - own * run;
#pragma unroll
  for (const int each : before) place += each;
  merged_keys[place] = key;
  merged_positions[place] = positions[i];
}
