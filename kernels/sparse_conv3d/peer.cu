// The gather and the scatter of the benchmark's peer. A thread moves `Width` numbers.
#include "kernels/device/vectors.cuh"

template <typename T, int Width>
__global__ void gather_rows(const T* input, const int* sources, T* gathered, const u32 count, const u32 row_vectors) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  const i64 source = i < count ? sources[i / row_vectors] : -1;
  if (source >= 0)
    store_vector(gathered + i64{i} * Width,
                 load_vector<Width>(input + (source * row_vectors + i % row_vectors) * Width));
}

template <typename T, int Width>
__global__ void scatter_rows(const T* products, const int* order, const int* slots, T* output, const u32 count,
                             const u32 row_vectors, const int taps, const int rows) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float sums[Width] = {};
#pragma unroll 9
  for (int tap = 0; tap < taps; ++tap) {
    const i64 slot = slots[tap * rows + i / row_vectors];
    add_vector(sums, load_vector_or_zero<Width>(products + (slot * row_vectors + i % row_vectors) * Width, slot >= 0));
  }
  store_vector(output + (i64{order[i / row_vectors]} * row_vectors + i % row_vectors) * Width, sums);
}
