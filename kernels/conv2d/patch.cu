// The forward schedule for first layers. A block keeps TILE_N filters in shared memory and goes through rectangles of
// the output. A warp does TILE_M pixels at a time.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/conv2d/patches.cuh"
#include "kernels/device/mma.cuh"

// Lane 4g+t takes the positions 4t to 4t+3 of each step. `offsets` says where they lie from a window's corner, and
// `filters` holds the lane's operands for two products, with the filters ordered so that it sums eight neighbours.
DEVICE void stage_filters(uint4* filters, u32* offsets, const Shape& shape, const Patches& patches,
                          const Element* weights) {
  for (int position = threadIdx.x; position < 16 * patches.steps; position += threads)
    offsets[position] = 2 * patches.offset(shape, position < shape.depth ? position : 0);
#pragma unroll 4
  for (int i = threadIdx.x; i < patches.steps * TILE_N * 2; i += threads) {
    const int pair = i / 32 % (TILE_N / 16);
    const int line = i % 32 / 4;
    Vector<u16, 8> numbers;
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const int filter = blockIdx.y * TILE_N + pair / 2 * 32 + line / 2 * 8 + (pair % 2 * 2 + j / 4) * 2 + line % 2;
      const int position = i / (TILE_N * 2) * 16 + i % 4 * 4 + j % 4;
      numbers.at[j] =
          filter < shape.columns && position < shape.depth ? __ldg(&weights[filter * shape.depth + position].bits) : 0;
    }
    store_vector(reinterpret_cast<u16*>(filters + i), numbers);
  }
}

template <bool Fused>
DEVICE void store_strip(const Epilogue& epilogue, const float (&sums)[TILE_M / 16][TILE_N / 8][4],
                        const int (&rows)[TILE_M / 8]) {
#pragma unroll
  for (int i = 0; i < TILE_M / 8; ++i) {
#pragma unroll
    for (int n = 0; n < TILE_N / 32; ++n) {
      float piece[8];
#pragma unroll
      for (int j = 0; j < 8; ++j) piece[j] = sums[i / 2][4 * n + j / 2][i % 2 * 2 + j % 2];
      epilogue.store_wide<Fused>(piece, rows[i], blockIdx.y * TILE_N + 32 * n + threadIdx.x % 4 * 8);
    }
  }
}

DEVICE void convolve_strip(const Epilogue& epilogue, const Patches& patches, const Rectangle& at, int first_pixel,
                           const u16* patch, const uint4* filters, const uint4* offsets) {
  const Shape& shape = epilogue.shape;
  const int lane = threadIdx.x % 32;
  const char* corners[TILE_M / 8];
  int rows[TILE_M / 8];
#pragma unroll
  for (int i = 0; i < TILE_M / 8; ++i) {
    const auto [y, x] = patches.rectangle_w.divide(first_pixel + 8 * i + lane / 4);
    const bool exists = at.has(shape, patches, y, x);
    corners[i] = reinterpret_cast<const char*>(patch + at.shift + (exists ? patches.corner(shape, y, x) : 0));
    rows[i] = exists ? at.pixel(shape, y, x) : shape.rows;
  }

  float sums[TILE_M / 16][TILE_N / 8][4] = {};
#pragma unroll 2
  for (int step = 0; step < patches.steps; ++step) {
    const uint4 to = offsets[4 * step + lane % 4];
    uint4 b[TILE_N / 16];
#pragma unroll
    for (int n = 0; n < TILE_N / 16; ++n) b[n] = filters[(step * (TILE_N / 16) + n) * 32 + lane];
#pragma unroll
    for (int m = 0; m < TILE_M / 16; ++m) {
      const u32 a[4] = {pair_at(corners[2 * m], to.x, to.y), pair_at(corners[2 * m + 1], to.x, to.y),
                        pair_at(corners[2 * m], to.z, to.w), pair_at(corners[2 * m + 1], to.z, to.w)};
#pragma unroll
      for (int n = 0; n < TILE_N / 16; ++n) {
        mma<Element>(sums[m][2 * n], a, b[n].x, b[n].y);
        mma<Element>(sums[m][2 * n + 1], a, b[n].z, b[n].w);
      }
    }
  }
  if (epilogue.is_fused()) return store_strip<true>(epilogue, sums, rows);
  store_strip<false>(epilogue, sums, rows);
}

extern "C" __global__ void __launch_bounds__(threads, 512 / threads)
    conv2d_patch(const Element* input, const Element* weights, Element* output, const Element* bias,
                 const Element* residual, const __grid_constant__ Patches patches,
                 const __grid_constant__ Shape shape) {
  extern __shared__ uint4 filters[];
  uint4* offsets = filters + patches.steps * TILE_N * 2;
  const auto patch = [&](int parity) {
    return reinterpret_cast<u16*>(offsets + 4 * patches.steps) + parity * patches.patch_bytes / 2;
  };

  const int own_weights = smaller(TILE_N, shape.columns - blockIdx.y * TILE_N) * shape.depth;
  for (int i = 64 * threadIdx.x; i < own_weights; i += 64 * threads)
    prefetch_line(weights + blockIdx.y * TILE_N * shape.depth + i);
  Rectangle next(shape, patches, input, blockIdx.x);
  copy_patch(patch(0), shape, patches, input, next);
  stage_filters(filters, reinterpret_cast<u32*>(offsets), shape, patches, weights);

  const Epilogue epilogue{shape, output, bias, residual};
  for (int index = blockIdx.x, parity = 0; index < patches.count; index += gridDim.x, parity ^= 1) {
    const Rectangle at = next;
    wait_for_copies<0>();
    __syncthreads();
    if (index + gridDim.x < patches.count) {
      next = Rectangle(shape, patches, input, index + gridDim.x);
      copy_patch(patch(parity ^ 1), shape, patches, input, next);
    }
    const int pixels = smaller(patches.rectangle_h, shape.grid_h.value - at.top) * patches.rectangle_w.value;
#pragma unroll 1
    for (int first = threadIdx.x / 32 * TILE_M; first < pixels; first += WARPS * TILE_M)
      convolve_strip(epilogue, patches, at, first, patch(parity), filters, offsets);
  }
}
