#include "kernels/device/barrier.cuh"
#include "kernels/device/bulk_copy.cuh"

extern "C" __global__ void transpose(const __grid_constant__ TensorMap tiles, float* output, int rows, int cols) {
  __shared__ __align__(128) float tile[BOX_ROWS][BOX_COLS];
  __shared__ u64 barrier_word;
  const Barrier arrived{shared_address(&barrier_word)};
  const int top = blockIdx.y * BOX_ROWS;
  const int left = blockIdx.x * BOX_COLS;
  if (threadIdx.x == 0) {
    arrived.initialise(1);
    publish_barriers();
    arrived.arrive_expecting(sizeof tile);
    load_box(shared_address(tile), tiles, arrived, left, top);
  }
  __syncthreads();
  arrived.wait(0);
  for (int i = threadIdx.x; i < BOX_ROWS * BOX_COLS; i += blockDim.x) {
    const int row = i % BOX_ROWS;
    const int column = i / BOX_ROWS;
    if (top + row < rows && left + column < cols) output[(left + column) * rows + top + row] = tile[row][column];
  }
}
