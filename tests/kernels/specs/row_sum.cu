// A block owns ROWS_PER_BLOCK rows. Its warps' sums meet in shared memory.
struct alignas(4 * VECTOR) Pack {
  float values[VECTOR];
};

extern "C" __global__ void row_sum(const Pack* matrix, float* sums, int rows, int cols) {
  extern __shared__ float warp_sums[][THREADS / 32];
  const long long first = static_cast<long long>(blockIdx.x) * ROWS_PER_BLOCK;
  for (int r = 0; r < ROWS_PER_BLOCK && first + r < rows; ++r) {
    float sum = 0;
    for (int i = threadIdx.x; i < cols / VECTOR; i += THREADS) {
      const Pack pack = matrix[(first + r) * (cols / VECTOR) + i];
      for (const float value : pack.values) sum += value;
    }
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
    if (threadIdx.x % 32 == 0) warp_sums[r][threadIdx.x / 32] = sum;
  }
  __syncthreads();
  if (threadIdx.x >= ROWS_PER_BLOCK || first + threadIdx.x >= rows) return;
  float total = 0;
  for (const float sum : warp_sums[threadIdx.x]) total += sum;
  sums[first + threadIdx.x] = total;
}
