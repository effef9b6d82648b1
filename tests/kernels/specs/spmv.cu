// `Lanes` neighbouring threads share a row.
template <int Lanes>
__global__ void spmv(const int* offsets, const int* columns, const float* values, const float* x, float* y, int rows) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / Lanes;
  float sum = 0;
  if (row < rows) {
    for (int i = offsets[row] + threadIdx.x % Lanes; i < offsets[row + 1]; i += Lanes) sum += values[i] * x[columns[i]];
  }
  for (int distance = Lanes / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (row < rows && threadIdx.x % Lanes == 0) y[row] = sum;
}
