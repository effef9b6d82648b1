// Adds up the pieces of the tap blockIdx.y, in a fixed order. A column of threads owns SUM_VECTOR weights.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/vectors.cuh"
#include "kernels/sparse_conv3d_weights/pieces.cuh"

extern "C" __global__ void __launch_bounds__(256)
    sparse_conv3d_add_pieces(const float* partials, Element* result, const int* tap_starts, const Shape shape) {
  __shared__ Vector<float, SUM_VECTOR> others[256];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const Tap tap(shape, tap_starts, thread % 32);
  const int first = __shfl_sync(~0U, tap.first_piece, blockIdx.y);
  const int end = __shfl_sync(~0U, tap.end_piece, blockIdx.y);
  const int tap_size = shape.k * shape.c.value;
  const int offset = (blockIdx.x * blockDim.x + threadIdx.x) * SUM_VECTOR;
  float sums[SUM_VECTOR] = {};
  wait_for_previous_launch();
#pragma unroll 4
  for (int piece = first + threadIdx.y; piece < (offset < tap_size ? end : 0); piece += blockDim.y)
    add_vector(sums, load_vector<SUM_VECTOR>(partials + static_cast<i64>(piece) * tap_size + offset));
  others[thread] = Vector<float, SUM_VECTOR>::from(sums);
  __syncthreads();
  if (threadIdx.y != 0 || offset >= tap_size) return;
  for (int y = 1; y < blockDim.y; ++y) add_vector(sums, others[y * blockDim.x + threadIdx.x]);
  const auto [filter, channel] = shape.c.divide(offset);
  store_vector(result + ((filter * shape.taps + blockIdx.y) * shape.c.value + channel), sums);
}
