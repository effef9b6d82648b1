// The schedule for backward_data into a few channels: a first layer's gradient, or a decoder's last layer. All phases
// are one product, whose columns are each phase's channels, so the output gradient is read once and not for each tap.
//
// A block keeps the weights of sixteen such columns in shared memory, and goes through squares of 16 by 16 cells, which
// are stride_h by stride_w results each. A warp owns a few of a square's rows.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/mma.cuh"

constexpr int threads = 32 * WARPS;
constexpr int warp_rows = 16 / WARPS;

// The argument `squares`. A cell takes taps_h by taps_w pixels of the source. Those lie `pixel_bytes` apart in a
// patch, which is an odd multiple of sixteen, and have `slices` of sixteen filters.
struct Squares {
  int count, taps_h, pixel_bytes;
  Divisor taps_w, slices, patch_w, across, down;
};

struct Column {
  int y, x, channel;

  DEVICE Column(const Shape& shape, int in_block) {
    const int index = blockIdx.y * 16 + in_block;
    y = index / shape.columns / shape.stride_w;
    x = index / shape.columns % shape.stride_w;
    channel = index % shape.columns;
  }
};

// Each lane's right operands for every tap and slice, with zeros where a phase has no such tap.
DEVICE void stage_weights(u32* staged, const Shape& shape, const Squares& squares, const Element* weights) {
  const Column column(shape, threadIdx.x % 4 / 2 * 8 + threadIdx.x % 128 / 16);
#pragma unroll 4
  for (int i = threadIdx.x; i < squares.taps_h * squares.taps_w.value * squares.slices.value * 128; i += threads) {
    const auto [tap, slice] = squares.slices.divide(i / 128);
    const auto [down, across] = squares.taps_w.divide(tap);
    const int r = (squares.taps_h - 1 - down) * shape.stride_h + column.y;
    const int s = (squares.taps_w.value - 1 - across) * shape.stride_w + column.x;
    const int filter = 16 * slice + i % 2 * 8 + i / 4 % 4 * 2;
    const bool valid = column.y < shape.stride_h && r < shape.r && s < shape.s.value && filter < shape.k;
    const int filter_size = shape.r * shape.s.value * shape.columns;
    const Element* first = weights + (filter * filter_size + (r * shape.s.value + s) * shape.columns + column.channel);
    staged[i] = valid ? __ldg(&first->bits) | u32{__ldg(&first[filter_size].bits)} << 16 : 0;
  }
}

DEVICE void copy_patch(u32 patch, const Shape& shape, const Squares& squares, const Element* source, int image, int top,
                       int left) {
#pragma unroll 4
  for (int i = threadIdx.x; i < (15 + squares.taps_h) * squares.patch_w.value * squares.slices.value * 2;
       i += threads) {
    const auto [pixel, slice] = squares.slices.divide(i / 2);
    const auto [down, across] = squares.patch_w.divide(pixel);
    const int y = top + down - (squares.taps_h - 1) + shape.pad_h / shape.stride_h;
    const int x = left + across - (squares.taps_w.value - 1) + shape.pad_w / shape.stride_w;
    const int filter = 16 * slice + i % 2 * 8;
    copy_async<16>(patch + pixel * squares.pixel_bytes + 2 * filter,
                   source + (shape.source_offset(image, y, x) + filter), shape.in_source(y, x) && filter < shape.k);
  }
  commit_copies();
}

DEVICE void multiply(float (&sums)[warp_rows][2][4], const Squares& squares, u32 patch, const uint4* weights) {
  const int lane = threadIdx.x % 32;
  const int row_bytes = squares.patch_w.value * squares.pixel_bytes;
  const u32 corner =
      patch + threadIdx.x / 32 * warp_rows * row_bytes + lane % 16 * squares.pixel_bytes + lane / 16 * 16;
#pragma unroll 2
  for (int step = 0; step < squares.taps_h * squares.taps_w.value * squares.slices.value; ++step) {
    const auto [tap, slice] = squares.slices.divide(step);
    const auto [down, across] = squares.taps_w.divide(tap);
    const uint4 b = weights[32 * step + lane];
#pragma unroll
    for (int m = 0; m < warp_rows; ++m) {
      u32 a[4];
      load_matrices(a, corner + (down + m) * row_bytes + across * squares.pixel_bytes + 32 * slice);
      mma<Element>(sums[m][0], a, b.x, b.y);
      mma<Element>(sums[m][1], a, b.z, b.w);
    }
  }
}

extern "C" __global__ void __launch_bounds__(threads)
    conv2d_patch_data(const Element* source, const Element* factor, Element* result, const Element* bias,
                      const Element* residual, const __grid_constant__ Squares squares,
                      const __grid_constant__ Shape shape) {
  extern __shared__ uint4 weights[];
  const u32 patch = shared_address(weights + squares.taps_h * squares.taps_w.value * squares.slices.value * 32);
  const int lane = threadIdx.x % 32;
  const Column columns[4] = {
      {shape, lane % 4 * 2}, {shape, lane % 4 * 2 + 1}, {shape, lane % 4 * 2 + 8}, {shape, lane % 4 * 2 + 9}};
  const Epilogue epilogue{shape, result, bias, residual};
  for (int index = blockIdx.x; index < squares.count; index += gridDim.x) {
    const auto [band, across] = squares.across.divide(index);
    const auto [image, down] = squares.down.divide(band);
    copy_patch(patch, shape, squares, source, image, 16 * down, 16 * across);
    if (index == blockIdx.x) stage_weights(reinterpret_cast<u32*>(weights), shape, squares, factor);
    wait_for_copies<0>();
    __syncthreads();
    float sums[warp_rows][2][4] = {};
    multiply(sums, squares, patch, weights);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 8 * warp_rows; ++i) {
      const Column& column = columns[i / 4 % 2 * 2 + i % 2];
      const u32 y =
          (16 * down + threadIdx.x / 32 * warp_rows + i / 8) * shape.stride_h + column.y - shape.pad_h % shape.stride_h;
      const u32 x = (16 * across + i / 2 % 2 * 8 + lane / 4) * shape.stride_w + column.x - shape.pad_w % shape.stride_w;
      float value[1] = {sums[i / 8][i / 4 % 2][i % 4]};
      if (column.y < shape.stride_h && y < shape.h && x < shape.w)
        epilogue.finish(value, ((image * shape.h + y) * shape.w + x) * shape.columns + column.channel, column.channel);
    }
  }
}
