// Pooling of NHWC images, whose pixels have `vectors` runs of `Width` channels.
#include "kernels/device/vectors.cuh"
#include "kernels/pooling/window.cuh"

DEVICE float larger_or_nan(float a, float b) { return a > b || isnan(a) ? a : b; }

// A thread has one run of one output pixel. Every window holds a pixel of the image, so a tap in the padding reads
// the nearest one again.
template <typename Element, int Width>
__global__ void max_pool(const Element* input, Element* output, const int count, const int vectors,
                         const PoolingWindow window) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const int pixel = index / vectors;
  const int line = pixel / window.out_w;
  const int top = line % window.out_h * window.stride_h - window.pad_h;
  const int left = pixel % window.out_w * window.stride_w - window.pad_w;
  const int first_line = line / window.out_h * window.h;
  float largest[Width];
#pragma unroll
  for (float& each : largest) each = __uint_as_float(0xFF800000);
  for (int i = 0; i < window.r; ++i) {
    const int start = (first_line + smaller(larger(top + i, 0), window.h - 1)) * window.w;
#pragma unroll 3
    for (int j = 0; j < window.s; ++j) {
      const int place = start + smaller(larger(left + j, 0), window.w - 1);
      const auto values = load_vector<Width, true>(input + (place * vectors + index % vectors) * Width);
#pragma unroll
      for (int k = 0; k < Width; ++k) largest[k] = larger_or_nan(largest[k], values[k]);
    }
  }
  store_vector(output + index * Width, largest);
}

// A block has `blockDim.x` runs of one image, which is at most a warp's worth, and its rows share the pixels.
template <typename Element, int Width>
__global__ void __launch_bounds__(1024)
    mean_of_pixels(const Element* input, Element* output, const int pixels, const int vectors) {
  __shared__ float warp_sums[32][Width][32];
  const int slices = ceil_div(vectors, blockDim.x);
  const int image = blockIdx.x / slices;
  const int vector = blockIdx.x % slices * blockDim.x + threadIdx.x;
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  float sums[Width] = {};
#pragma unroll 4
  for (int pixel = threadIdx.y; pixel < pixels && vector < vectors; pixel += blockDim.y)
    add_vector(sums, load_vector<Width, true>(input + ((image * pixels + pixel) * vectors + vector) * Width));

  const auto add_rows_of_warp = [&] {
    for (int distance = 16; distance >= blockDim.x; distance /= 2) {
#pragma unroll
      for (float& sum : sums) sum += __shfl_xor_sync(~0U, sum, distance);
    }
  };
  add_rows_of_warp();
#pragma unroll
  for (int k = 0; k < Width; ++k) warp_sums[thread / 32][k][thread % 32] = sums[k];
  __syncthreads();
  if (thread >= 32) return;
#pragma unroll
  for (float& sum : sums) sum = 0;
  for (int warp = threadIdx.y; warp < blockDim.x * blockDim.y / 32; warp += 32 / blockDim.x) {
#pragma unroll
    for (int k = 0; k < Width; ++k) sums[k] += warp_sums[warp][k][thread];
  }
  add_rows_of_warp();
#pragma unroll
  for (float& sum : sums) sum /= pixels;
  if (threadIdx.y == 0 && vector < vectors) store_vector(output + (image * vectors + vector) * Width, sums);
}
