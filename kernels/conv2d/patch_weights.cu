// The schedule for the weight gradient of a first layer. A block owns TILE_N filters, and goes through rectangles of
// the output as patch.cu does. Their pixels are the depth. A warp owns EIGHTS times eight of a filter's weights.
#include "kernels/conv2d/patches.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/device/vectors.cuh"

constexpr int pixels = WARPS * TILE_M;
using Gradients = Tile<pixels, TILE_N>;

// Two patches follow.
struct Memory {
  Gradients gradients[2];
  // Where each pixel's window starts in a patch, in bytes.
  u32 corners[pixels];
};

DEVICE void copy_gradients(const Gradients& tile, const Shape& shape, const Patches& patches, const Element* gradient,
                           const Rectangle& at) {
  const int column = threadIdx.x % (TILE_N / 8) * 8;
  const int filter = blockIdx.y * TILE_N + column;
#pragma unroll 4
  for (int pixel = threadIdx.x / (TILE_N / 8); pixel < pixels; pixel += threads / (TILE_N / 8)) {
    const auto [y, x] = patches.rectangle_w.divide(pixel);
    copy_async<16>(tile.address(pixel, column), gradient + (at.pixel(shape, y, x) * shape.k + filter),
                   at.has(shape, patches, y, x) && filter < shape.k);
  }
}

extern "C" __global__ void __launch_bounds__(threads)
    conv2d_patch_weights(const Element* input, const Element* gradient, float* partials, const int result_size,
                         const __grid_constant__ Patches patches, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(128) Memory memory[];
  const auto patch = [&](int parity) { return reinterpret_cast<u16*>(memory + 1) + parity * patches.patch_bytes / 2; };
  const auto copy = [&](int parity, const Rectangle& at) {
    copy_gradients(memory->gradients[parity], shape, patches, gradient, at);
    copy_patch(patch(parity), shape, patches, input, at);
  };
  let_next_launch_start();
  Rectangle next(shape, patches, input, blockIdx.x);
  copy(0, next);
  for (int pixel = threadIdx.x; pixel < pixels; pixel += threads) {
    const auto [y, x] = patches.rectangle_w.divide(pixel);
    memory->corners[pixel] = y < patches.rectangle_h ? 2 * patches.corner(shape, y, x) : 0;
  }
  const int lane = threadIdx.x % 32;
  const int first_position = threadIdx.x / 32 * 8 * EIGHTS;
  u32 offsets[EIGHTS];
#pragma unroll
  for (int n = 0; n < EIGHTS; ++n)
    offsets[n] = 2 * patches.offset(shape, smaller(first_position + 8 * n + lane / 4, shape.columns - 1));

  float sums[TILE_N / 16][EIGHTS][4] = {};
  for (int index = blockIdx.x, parity = 0; index < patches.count; index += gridDim.x, parity ^= 1) {
    const char* numbers = reinterpret_cast<const char*>(patch(parity) + next.shift);
    wait_for_copies<0>();
    __syncthreads();
    if (index + gridDim.x < patches.count) copy(parity ^ 1, next = Rectangle(shape, patches, input, index + gridDim.x));
#pragma unroll 2
    for (int first = 0; first < patches.rectangle_h * patches.rectangle_w.value; first += 16) {
      const auto* corners = reinterpret_cast<const uint2*>(memory->corners + first) + lane % 4;
      const uint2 low = corners[0];
      const uint2 high = corners[4];
      u32 a[TILE_N / 16][4];
#pragma unroll
      for (int m = 0; m < TILE_N / 16; ++m) memory->gradients[parity].load_left<Major::side>(a[m], 16 * m, first);
#pragma unroll
      for (int n = 0; n < EIGHTS; ++n) {
        const u32 b0 = pair_at(numbers + offsets[n], low.x, low.y);
        const u32 b1 = pair_at(numbers + offsets[n], high.x, high.y);
#pragma unroll
        for (int m = 0; m < TILE_N / 16; ++m) mma<Element>(sums[m][n], a[m], b0, b1);
      }
    }
  }

  partials += static_cast<i64>(blockIdx.x) * result_size;
#pragma unroll
  for (int i = 0; i < TILE_N / 4 * EIGHTS; ++i) {
    const int filter = blockIdx.y * TILE_N + i / 4 / EIGHTS * 16 + i / 2 % 2 * 8 + lane / 4;
    const int position = first_position + i / 4 % EIGHTS * 8 + lane % 4 * 2 + i % 2;
    if (filter < shape.k && position < shape.columns)
      partials[filter * shape.columns + position] = sums[i / 4 / EIGHTS][i / 4 % EIGHTS][i % 4];
  }
}
