// Scales each row in place so that its root mean square is 1. A team of LANES threads owns a row.
struct alignas(4 * VECTOR) Pack {
  float at[VECTOR];
};

extern "C" __global__ void normalise(Pack* matrix, int rows, int cols, float epsilon) {
  __shared__ float warp_sums[THREADS / 32];
  const long long row = static_cast<long long>(blockIdx.x) * (THREADS / LANES) + threadIdx.x / LANES;
  Pack* packs = matrix + row * (cols / VECTOR);
  const int count = row < rows ? cols / VECTOR : 0;
  float sum = 0;
#pragma unroll 4
  for (int i = threadIdx.x % LANES; i < count; i += LANES) {
    const Pack pack = packs[i];
    for (const float x : pack.at) sum += x * x;
  }
  for (int distance = min(LANES, 32) / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (LANES > 32) {
    warp_sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    for (int i = 0; i < LANES / 32; ++i) sum += warp_sums[threadIdx.x / LANES * (LANES / 32) + i];
  }
  const float scale = rsqrtf(sum / cols + epsilon);
#pragma unroll 4
  for (int i = threadIdx.x % LANES; i < count; i += LANES) {
    Pack pack = packs[i];
    for (float& x : pack.at) x *= scale;
    packs[i] = pack;
  }
}
