// The forward schedule for first layers, whose pixels are too narrow to be copied one by one. A block keeps TILE_N
// filters in shared memory and goes through rectangles of the output. The input under a rectangle is copied once, as
// it lies, and warps pick their operands out of it: TILE_M pixels at a time.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/mma.cuh"

constexpr int threads = WARPS * 32;

// The argument `patches`. A patch's rows lie `pitch` numbers apart, which is the input's own pitch modulo eight. So
// one shift lines all of them up with the input's 16-byte chunks.
struct Patches {
  int count, steps, rectangle_h, patch_h, pitch, patch_bytes;
  Divisor rectangle_w, rectangles_down, rectangles_across, row_chunks;
};

struct Rectangle {
  int image, top, left;
  // Of the patch's first number: in its row of the input, and from its chunk's start.
  int start, shift;

  DEVICE Rectangle(const Shape& shape, const Patches& patches, const Element* input, int index) {
    const auto [band, across] = patches.rectangles_across.divide(index);
    const auto [in_image, down] = patches.rectangles_down.divide(band);
    image = in_image;
    top = down * patches.rectangle_h;
    left = across * patches.rectangle_w.value;
    start = (left * shape.stride_w - shape.pad_w) * shape.source_pitch;
    shift =
        (reinterpret_cast<u64>(input) / 2 + shape.source_offset(image, top * shape.stride_h - shape.pad_h, 0) + start) %
        8;
  }
};

DEVICE void copy_patch(u16* patch, const Shape& shape, const Patches& patches, const Element* input,
                       const Rectangle& at) {
  const int row_length = shape.source_w * shape.source_pitch;
  for (int i = threadIdx.x; i < patches.patch_h * patches.row_chunks.value; i += threads) {
    const auto [row, chunk] = patches.row_chunks.divide(i);
    const int y = at.top * shape.stride_h - shape.pad_h + row;
    const int row_start = at.shift + row * patches.pitch;
    const int x = at.start - row_start % 8 + 8 * chunk;
    copy_clipped_async(patch + row_start / 8 * 8 + 8 * chunk, input + shape.source_offset(at.image, y, 0) + x, x,
                       static_cast<u32>(y) < shape.source_h ? row_length : 0);
  }
  commit_copies();
}

// Lane 4g+t takes the positions 4t to 4t+3 of each step. `offsets` says where they lie from a window's corner, and
// `filters` holds the lane's operands for two products, with the filters ordered so that it sums eight neighbours.
DEVICE void stage_filters(uint4* filters, u32* offsets, const Shape& shape, const Patches& patches,
                          const Element* weights) {
  for (int position = threadIdx.x; position < 16 * patches.steps; position += threads) {
    const auto [tap, channel] = shape.source_channels.divide(position < shape.depth ? position : 0);
    const auto [r, s] = shape.s.divide(tap);
    offsets[position] =
        2 * (r * shape.dilation_h * patches.pitch + s * shape.dilation_w * shape.source_pitch + channel);
  }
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
    const bool exists = y < patches.rectangle_h && at.top + y < shape.grid_h.value && at.left + x < shape.grid_w.value;
    corners[i] = reinterpret_cast<const char*>(
        patch + at.shift + (exists ? y * shape.stride_h * patches.pitch + x * shape.stride_w * shape.source_pitch : 0));
    rows[i] = exists ? (at.image * shape.grid_h.value + at.top + y) * shape.grid_w.value + at.left + x : shape.rows;
  }
  const auto pair_at = [&](int i, u32 low, u32 high) {
    return __byte_perm(*reinterpret_cast<const u16*>(corners[i] + low),
                       *reinterpret_cast<const u16*>(corners[i] + high), 0x5410);
  };

  float sums[TILE_M / 16][TILE_N / 8][4] = {};
#pragma unroll 2
  for (int step = 0; step < patches.steps; ++step) {
    const uint4 to = offsets[4 * step + lane % 4];
    uint4 b[TILE_N / 16];
#pragma unroll
    for (int n = 0; n < TILE_N / 16; ++n) b[n] = filters[(step * (TILE_N / 16) + n) * 32 + lane];
#pragma unroll
    for (int m = 0; m < TILE_M / 16; ++m) {
      const u32 a[4] = {pair_at(2 * m, to.x, to.y), pair_at(2 * m + 1, to.x, to.y), pair_at(2 * m, to.z, to.w),
                        pair_at(2 * m + 1, to.z, to.w)};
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

extern "C" __global__ void __launch_bounds__(threads)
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
