// The schedule for few rows, after Gu's cross-thread reduction. A block owns ROWS rows of the input and OUTPUTS rows
// of the weights. Its threads spread over those weights, sixteen bytes each, and add up their products at the end.
#include "kernels/block_sparse/shape.cuh"
#include "kernels/device/prefetch.cuh"

constexpr int chunks = BLOCK / vector_size;
constexpr int threads_per_block_of_weights = OUTPUTS * chunks;
constexpr int unroll = ROWS > 2 ? 2 : 4;

struct Prefetched {
  int columns, values, input;
};

extern "C" __global__ void __launch_bounds__(512, 1)
    block_sparse_reduction(const int* offsets, const int* columns, const Element* values, const Element* input,
                           Element* output, const Prefetched prefetched, const Shape shape) {
  __shared__ float partials[16][ROWS][OUTPUTS];
  const int first_output = blockIdx.x * OUTPUTS;
  const int first_row = (blockIdx.z * gridDim.y + blockIdx.y) * ROWS;
  const int begin = __ldg(offsets + first_output / BLOCK);
  const int end = __ldg(offsets + first_output / BLOCK + 1);
  prefetch_together(columns, prefetched.columns);
  prefetch_together(input, prefetched.input);
  prefetch_together(values, prefetched.values);

  const int own = threadIdx.x % threads_per_block_of_weights;
  const int sharers = blockDim.x / threads_per_block_of_weights;
  values += first_output % BLOCK * BLOCK + own * vector_size;
  float sums[ROWS] = {};
  for (int first = begin + threadIdx.x / threads_per_block_of_weights; first < end; first += unroll * sharers) {
    Chunk weights[unroll];
    int places[unroll];
#pragma unroll
    for (int i = 0; i < unroll; ++i) {
      const int block = first + i * sharers;
      places[i] = block < end ? __ldg(columns + block) : -1;
      *reinterpret_cast<uint4*>(weights + i) =
          load_or_zero(values + static_cast<i64>(block) * BLOCK * BLOCK, block < end);
    }
#pragma unroll
    for (int i = 0; i < unroll * ROWS; ++i) {
      const int row = smaller(first_row + i % ROWS, shape.m - 1);
      const Chunk x =
          load_input(shape, input, row, places[i / ROWS] * BLOCK + own % chunks * vector_size, places[i / ROWS] >= 0);
#pragma unroll
      for (int j = 0; j < vector_size; ++j) sums[i % ROWS] += weights[i / ROWS][j] * x[j];
    }
  }

  // Within a warp, only the lanes' bits that choose the output keep sums apart.
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    if (distance >= chunks && distance < threads_per_block_of_weights) continue;
#pragma unroll
    for (float& sum : sums) sum += __shfl_xor_sync(~0U, sum, distance);
  }
  constexpr int sharer_threads = larger(threads_per_block_of_weights, 32);
  if (own % chunks == 0 && threadIdx.x % sharer_threads == own) {
#pragma unroll
    for (int row = 0; row < ROWS; ++row) partials[threadIdx.x / sharer_threads][row][own / chunks] = sums[row];
  }
  __syncthreads();
  const int row = threadIdx.x / OUTPUTS;
  const int column = first_output + threadIdx.x % OUTPUTS;
  if (row >= ROWS || first_row + row >= shape.m || column >= shape.n) return;
  float total = 0;
#pragma unroll 4
  for (int part = 0; part < blockDim.x / sharer_threads; ++part) total += partials[part][row][threadIdx.x % OUTPUTS];
  output[static_cast<i64>(first_row + row) * shape.n + column] = from_float<Element>(total);
}
