// The same, with a thread for each row.
extern "C" __global__ void plain(float* matrix, int rows, int cols, float epsilon) {
  const long long row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (int i = 0; i < cols; ++i) sum += matrix[row * cols + i] * matrix[row * cols + i];
  for (int i = 0; i < cols; ++i) matrix[row * cols + i] /= sqrt(sum / cols + epsilon);
}
