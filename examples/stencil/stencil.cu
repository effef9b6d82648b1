// One step of heat diffusion on a grid, with its edges mirrored. A thread goes down `Rows` rows of `Width` columns, and
// keeps the three rows that it needs in registers.
template <int Width>
struct alignas(4 * Width) Cells {
  float at[Width];
};

template <int Rows, int Width>
__global__ void stencil(const float* __restrict__ grid, float* __restrict__ next, int height, int width) {
  const int x = (blockIdx.x * blockDim.x + threadIdx.x) * Width;
  const int first = (blockIdx.y * blockDim.y + threadIdx.y) * Rows;
  if (x >= width) return;
  const auto row = [&](int y) { return grid + static_cast<long long>(min(max(y, 0), height - 1)) * width; };
  const auto cells = [&](int y) { return *reinterpret_cast<const Cells<Width>*>(row(y) + x); };
  Cells<Width> above = cells(first - 1);
  Cells<Width> own = cells(first);
#pragma unroll
  for (int y = first; y < first + Rows; ++y) {
    const Cells<Width> below = cells(y + 1);
    Cells<Width> result;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const float left = i > 0 ? own.at[i - 1] : row(y)[max(x - 1, 0)];
      const float right = i + 1 < Width ? own.at[i + 1] : row(y)[min(x + Width, width - 1)];
      result.at[i] = 0.2F * (own.at[i] + left + right + above.at[i] + below.at[i]);
    }
    if (y < height) *reinterpret_cast<Cells<Width>*>(next + static_cast<long long>(y) * width + x) = result;
    above = own;
    own = below;
  }
}
