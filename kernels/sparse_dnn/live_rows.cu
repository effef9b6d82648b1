// Brings rows in, and drops those that are all zero. A tensor lies as [row / tile][neuron][row % tile], and its rows
// are padded with zeros to a multiple of 32.
#include "kernels/device/integers.cuh"

template <typename T>
DEVICE T* row_of(T* tensor, int row, int neurons, int tile) {
  return tensor + static_cast<i64>(row / tile) * neurons * tile + row % tile;
}

// A warp owns a row. The tensor starts as zeros.
extern "C" __global__ void expand_rows(const int* offsets, const int* columns, const float* values, float* tensor,
                                       int rows, int neurons, int tile, float scale) {
  const int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (row >= rows) return;
  float* to = row_of(tensor, row, neurons, tile);
  const int first = offsets[0];
  const int end = offsets[row + 1] - first;
#pragma unroll 4
  for (int i = offsets[row] - first + threadIdx.x % 32; i < end; i += 32)
    atomicAdd(to + static_cast<i64>(__ldg(columns + i)) * tile, __ldg(values + i) * scale);
}

// In this and `gather_rows`, a block owns 32 rows, and the grid's second side shares the neurons.
extern "C" __global__ void mark_live_rows(const float* tensor, u32* masks, int neurons, int tile) {
  const float* from = row_of(tensor, 32 * blockIdx.x + threadIdx.x, neurons, tile);
  bool is_live = false;
#pragma unroll 8
  for (int neuron = blockIdx.y * blockDim.y + threadIdx.y; neuron < neurons; neuron += gridDim.y * blockDim.y)
    is_live |= __ldg(from + static_cast<i64>(neuron) * tile) != 0;
  const u32 mask = __ballot_sync(~0U, is_live);
  if (threadIdx.x == 0 && mask != 0) atomicOr(masks + blockIdx.x, mask);
}

// One block of 1,024 threads lists where each live row is and what it is called, and clears the masks. Without `names`,
// rows are called by their places.
extern "C" __global__ void list_live_rows(u32* masks, int mask_count, const int* names, int* places, int* live_names,
                                          int* count) {
  __shared__ int warp_counts[32];
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const int each = ceil_div(mask_count, 32);
  const int end = smaller((warp + 1) * each, mask_count);
  int own = 0;
  for (int i = warp * each + lane; i < end; i += 32) own += __popc(masks[i]);
  own = __reduce_add_sync(~0U, own);
  if (lane == 0) warp_counts[warp] = own;
  __syncthreads();
  int next = __reduce_add_sync(~0U, lane < warp ? warp_counts[lane] : 0);
  for (int first = warp * each; first < end; first += 32) {
    const u32 loaded = first + lane < end ? masks[first + lane] : 0;
    if (loaded != 0) masks[first + lane] = 0;
#pragma unroll 8
    for (int i = 0; i < 32; ++i) {
      const u32 mask = __shfl_sync(~0U, loaded, i);
      const int place = 32 * (first + i) + lane;
      const int rank = next + __popc(mask & ((1U << lane) - 1));
      next += __popc(mask);
      if ((mask >> lane & 1) == 0) continue;
      places[rank] = place;
      live_names[rank] = names != nullptr ? __ldg(names + place) : place;
    }
  }
  if (threadIdx.x == blockDim.x - 1) *count = next;
}

extern "C" __global__ void gather_rows(const float* tensor, float* gathered, const int* places, int count, int neurons,
                                       int tile, int gathered_tile) {
  const int row = 32 * blockIdx.x + threadIdx.x;
  const float* from = row_of(tensor, row < count ? places[row] : 0, neurons, tile);
  float* to = row_of(gathered, row, neurons, gathered_tile);
#pragma unroll 8
  for (i64 neuron = blockIdx.y * blockDim.y + threadIdx.y; neuron < neurons; neuron += gridDim.y * blockDim.y)
    to[neuron * gathered_tile] = row < count ? __ldg(from + neuron * tile) : 0;
}
