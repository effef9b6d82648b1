// c = a × b, all row-major. A block owns a tile of c, and each thread ITEMS_Y × ITEMS_X elements of it, a block's width
// apart. Any sizes work, so the space of configurations is far too large to sweep.
constexpr int threads = THREADS_X * THREADS_Y;
constexpr int tile_cols = THREADS_X * ITEMS_X;
constexpr int tile_rows = THREADS_Y * ITEMS_Y;

__global__ void __launch_bounds__(threads) matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float a_tile[DEPTH][tile_rows + PADDING];
  __shared__ float b_tile[DEPTH][tile_cols];
  const int first_row = blockIdx.y * tile_rows;
  const int first_col = blockIdx.x * tile_cols;
  const int thread = threadIdx.y * THREADS_X + threadIdx.x;
  float sums[ITEMS_Y][ITEMS_X] = {};
  for (int start = 0; start < k; start += DEPTH) {
    for (int i = thread; i < tile_rows * DEPTH; i += threads) {
      const int row = first_row + i / DEPTH, step = start + i % DEPTH;
      a_tile[i % DEPTH][i / DEPTH] = row < m && step < k ? a[row * k + step] : 0;
    }
    for (int i = thread; i < tile_cols * DEPTH; i += threads) {
      const int col = first_col + i % tile_cols, step = start + i / tile_cols;
      b_tile[i / tile_cols][i % tile_cols] = col < n && step < k ? b[step * n + col] : 0;
    }
    __syncthreads();
#pragma unroll UNROLL
    for (int step = 0; step < DEPTH; ++step) {
#pragma unroll
      for (int y = 0; y < ITEMS_Y; ++y) {
#pragma unroll
        for (int x = 0; x < ITEMS_X; ++x)
          sums[y][x] += a_tile[step][y * THREADS_Y + threadIdx.y] * b_tile[step][x * THREADS_X + threadIdx.x];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int y = 0; y < ITEMS_Y; ++y) {
#pragma unroll
    for (int x = 0; x < ITEMS_X; ++x) {
      const int row = first_row + y * THREADS_Y + threadIdx.y, col = first_col + x * THREADS_X + threadIdx.x;
      if (row < m && col < n) c[row * n + col] = sums[y][x];
    }
  }
}
