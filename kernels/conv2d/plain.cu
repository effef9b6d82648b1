// The schedule for tiny groups that no other takes, such as depthwise filters with several outputs for each channel,
// and for weight gradients too small to be worth two launches. Neighbouring threads have neighbouring channels.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/device/dependent_launch.cuh"

constexpr int threads = 32 * WARPS;

DEVICE float number_at(const Element* tensor, u32 offset, bool valid = true) {
  return load_vector_or_zero<1>(tensor + offset, valid)[0];
}

// Forward and backward_data. A thread owns one result of the phase blockIdx.y.
extern "C" __global__ void __launch_bounds__(threads)
    conv2d_plain(const Element* source, const Element* factor, Element* result, const Element* bias,
                 const Element* residual, const __grid_constant__ Shape shape) {
  const u32 index = blockIdx.x * threads + threadIdx.x;
  const int row = index / shape.result_pitch;
  const int group = index % shape.result_pitch / shape.columns;
  const int column = index % shape.columns;
  if (row >= shape.rows) return;
  const Phase phase(shape, blockIdx.y);
  const Shape::Window window = shape.window(row);
  const int channels = shape.source_channels.value;
  float sum[1] = {};
#pragma unroll 4
  for (int position = 0; position < phase.depth(shape); ++position) {
    const auto [tap, channel] = shape.source_channels.divide(position);
    const auto [r, s] = phase.tap(shape, tap);
    const int y = window.top + phase.down.in_window(r);
    const int x = window.left + phase.across.in_window(s);
    const u32 filter = group * shape.group_filters + (direction == forward ? column : channel);
    const u32 place = (filter * shape.r + phase.down.in_filter(r)) * shape.s.value + phase.across.in_filter(s);
    sum[0] +=
        number_at(source, shape.source_offset(window.image, y, x) + group * channels + channel, shape.in_source(y, x)) *
        number_at(factor, direction == forward ? place * channels + channel : place * shape.columns + column);
  }
  Epilogue{shape, result, bias, residual, group, nullptr, phase.y, phase.x}.store_wide(sum, row, column);
}

// Products whose loads are all in flight together. One that is not valid reads the tensors' first numbers.
struct Batch {
  static constexpr int size = 8;
  Element left[size], right[size];
  bool is_valid[size];

  DEVICE void load(int i, const Element* a, u32 a_offset, const Element* b, u32 b_offset, bool valid) {
    left[i].bits = __ldg(&a[valid ? a_offset : 0].bits);
    right[i].bits = __ldg(&b[valid ? b_offset : 0].bits);
    is_valid[i] = valid;
  }

  DEVICE float total() const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < size; ++i) sum += is_valid[i] ? to_float(left[i]) * to_float(right[i]) : 0;
    return sum;
  }
};

// backward_weights. A block owns one weight of each of 32 filters, and its warps share the pixels of the part
// blockIdx.y.
extern "C" __global__ void __launch_bounds__(threads, 1)
    conv2d_plain_weights(const Element* input, const Element* gradient, Element* result, float* partials,
                         const int result_size, const __grid_constant__ Shape shape) {
  constexpr int warps = threads / 32;
  __shared__ float sums[warps][32];
  let_next_launch_start();
  const int filter = blockIdx.x / shape.columns * 32 + threadIdx.x % 32;
  const int column = blockIdx.x % shape.columns;
  const auto [tap, in_group] = shape.source_channels.divide(column);
  const auto [r, s] = shape.s.divide(tap);
  const int channel = filter / shape.group_filters * shape.source_channels.value + in_group;
  float sum = 0;
#pragma unroll 1
  for (u32 first = (blockIdx.y * warps + threadIdx.x / 32) * Batch::size; first < shape.depth;
       first += gridDim.y * warps * Batch::size) {
    Batch batch;
#pragma unroll
    for (int i = 0; i < Batch::size; ++i) {
      const Shape::Window window = shape.window(first + i);
      const int y = window.top + r * shape.dilation_h - shape.pad_h;
      const int x = window.left + s * shape.dilation_w - shape.pad_w;
      batch.load(i, input, shape.source_offset(window.image, y, x) + channel, gradient, (first + i) * shape.k + filter,
                 first + i < shape.depth && filter < shape.k && shape.in_source(y, x));
    }
    sum += batch.total();
  }
  sums[threadIdx.x / 32][threadIdx.x % 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32 || filter >= shape.k) return;
  float total[1] = {};
#pragma unroll
  for (int warp = 0; warp < warps; ++warp) total[0] += sums[warp][threadIdx.x];
  if (partials != nullptr) partials += static_cast<i64>(blockIdx.y) * result_size;
  Epilogue{shape, result, nullptr, nullptr, 0, partials}.finish(total, filter * shape.columns + column, 0);
}
