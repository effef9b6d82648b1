// The schedule for groups of GROUP channels and as many filters, which are too small for tensor cores. A thread owns
// WIDTH channels of a run of RUN pixels in one row, so the pixels under neighbouring windows are loaded once.
// threadIdx.x goes along the channels, and threadIdx.y over runs.
#include "kernels/conv2d/epilogue.cuh"
#include "kernels/device/dependent_launch.cuh"

constexpr int max_threads = 256;
constexpr int nowhere = -(1 << 20);

// Where the run's pixel i finds its tap j, from the run's place in the source.
__host__ __device__ constexpr int position(int i, int j) {
  if (direction != backward_data) return i * STRIDE + j * DILATION;
  const int scaled = i + PAD_REMAINDER - j * DILATION;
  return scaled % STRIDE == 0 ? scaled / STRIDE : nowhere;
}

using Channels = Vector<Element, WIDTH>;

struct Runs {
  int count;
  Divisor per_row, rows;
};

struct Run {
  int image, row, column;

  DEVICE Run(const Runs& runs, int index) {
    const auto [line, in_row] = runs.per_row.divide(index);
    const auto [in_image, in_line] = runs.rows.divide(line);
    image = in_image;
    row = in_line;
    column = in_row * RUN;
  }

  // What each of its pixels finds under each tap of the filter's row r. Each place is loaded once.
  DEVICE void load(Channels (&under)[RUN][FILTER_W], const Shape& shape, const Element* source, int r) const {
    int y = row * shape.stride_h - shape.pad_h + r * shape.dilation_h;
    int x = column * STRIDE - shape.pad_w;
    if (direction == backward_data) {
      y = row + shape.pad_h - r * shape.dilation_h;
      y = y % STRIDE == 0 ? y / STRIDE : -1;
      x = column / STRIDE + shape.pad_w / STRIDE;
    }
    const u32 offset = shape.source_offset(image, y, x);
#pragma unroll
    for (int each = 0; each < RUN * FILTER_W; ++each) {
      const int at = position(each / FILTER_W, each % FILTER_W);
      int twin = 0;
#pragma unroll
      for (int other = each; other >= 0; --other)
        twin = position(other / FILTER_W, other % FILTER_W) == at ? other : twin;
      Channels& value = under[each / FILTER_W][each % FILTER_W];
      if (twin < each) {
        value = under[twin / FILTER_W][twin % FILTER_W];
      } else if (at != nowhere) {
        value = load_vector_or_zero<WIDTH>(source + (offset + at * shape.source_pitch), shape.in_source(y, x + at));
      }
    }
  }
};

// Forward and backward_data. Shared memory holds the block's weights as [tap][member of the group][channel].
extern "C" __global__ void __launch_bounds__(max_threads)
    conv2d_depthwise(const Element* source, const Element* weights, Element* result, const Element* bias,
                     const Element* residual, const Runs runs, const __grid_constant__ Shape shape) {
  extern __shared__ __align__(16) float staged[];
  constexpr int taps = FILTER_H * FILTER_W;
  // The halves of a thread's eight channels lie apart, so that neighbouring threads read neighbouring banks.
  constexpr int piece = smaller(WIDTH, 4);
  constexpr int pieces = WIDTH / piece;
  const int channels = WIDTH * blockDim.x;
  const int first = blockIdx.y * channels;
  const int own_weights = smaller(channels, shape.source_pitch - first) * taps * GROUP;
  for (int i = WIDTH * (threadIdx.y * blockDim.x + threadIdx.x); i < own_weights; i += channels * blockDim.y) {
    const Channels loaded = load_vector<WIDTH, true>(weights + first * taps * GROUP + i);
#pragma unroll
    for (int j = 0; j < WIDTH; ++j) {
      const int filter = (i + j) / (taps * GROUP);
      const int member = direction == forward ? j % GROUP : filter % GROUP;
      const int channel = direction == forward ? filter : filter - member + j % GROUP;
      staged[((i + j) / GROUP % taps * GROUP + member) * channels + channel / piece % pieces * (channels / 2) +
             channel / WIDTH * piece + channel % piece] = loaded[j];
    }
  }
  __syncthreads();
  const int channel = first + WIDTH * threadIdx.x;
  if (channel >= shape.source_pitch) return;

  const int width = direction == forward ? shape.grid_w.value : shape.w;
  const Epilogue epilogue{shape, result, bias, residual};
  for (int index = blockIdx.x * blockDim.y + threadIdx.y; index < runs.count; index += gridDim.x * blockDim.y) {
    const Run run(runs, index);
    float sums[RUN][WIDTH] = {};
#pragma unroll(FILTER_H* GROUP <= 3 ? FILTER_H : 1)
    for (int r = 0; r < FILTER_H; ++r) {
      Channels under[RUN][FILTER_W];
      run.load(under, shape, source + channel, r);
#pragma unroll
      for (int j = 0; j < FILTER_W * GROUP; ++j) {
        const float* line = staged + (r * FILTER_W * GROUP + j) * channels + piece * threadIdx.x;
        const Vector<float, piece> halves[2] = {load_vector<piece>(line),
                                                load_vector<piece>(line + (pieces - 1) * channels / 2)};
#pragma unroll
        for (int each = 0; each < RUN * WIDTH; ++each) {
          const int o = each % WIDTH;
          if (position(each / WIDTH, j / GROUP) != nowhere)
            sums[each / WIDTH][o] += under[each / WIDTH][j / GROUP][o - o % GROUP + j % GROUP] * halves[o / 4][o % 4];
        }
      }
    }
    const int offset = ((run.image * runs.rows.value + run.row) * width + run.column) * shape.source_pitch + channel;
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
      if (run.column + i < width) epilogue.finish(sums[i], offset + i * shape.source_pitch, channel);
    }
  }
}

// backward_weights. blockIdx.z is the filter's row, and each blockIdx.x leaves one part in `partials`.
extern "C" __global__ void __launch_bounds__(max_threads)
    conv2d_depthwise_weights(const Element* input, const Element* gradient, float* partials, const int result_size,
                             const Runs runs, const __grid_constant__ Shape shape) {
  __shared__ Vector<float, WIDTH> others[max_threads];
  let_next_launch_start();
  const int first = blockIdx.y * WIDTH * blockDim.x;
  const int channel = first + WIDTH * threadIdx.x;
  float sums[FILTER_W * GROUP][WIDTH] = {};
  for (int index = blockIdx.x * blockDim.y + threadIdx.y; index < runs.count && channel < shape.k;
       index += gridDim.x * blockDim.y) {
    const Run run(runs, index);
    Channels under[RUN][FILTER_W];
    run.load(under, shape, input + channel, blockIdx.z);
    const u32 pixel = (run.image * runs.rows.value + run.row) * shape.grid_w.value + run.column;
    Channels above[RUN];
#pragma unroll
    for (int i = 0; i < RUN; ++i)
      above[i] =
          load_vector_or_zero<WIDTH>(gradient + ((pixel + i) * shape.k + channel), run.column + i < shape.grid_w.value);
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
      if (run.column + i >= shape.grid_w.value) break;
#pragma unroll
      for (int each = 0; each < FILTER_W * GROUP * WIDTH; ++each) {
        const int j = each / WIDTH;
        const int o = each % WIDTH;
        sums[j][o] += above[i][o] * under[i][j / GROUP][o - o % GROUP + j % GROUP];
      }
    }
  }

  partials += static_cast<i64>(blockIdx.x) * result_size + blockIdx.z * FILTER_W * GROUP;
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll
  for (int j = 0; j < FILTER_W * GROUP; ++j) {
    __syncthreads();
    others[thread] = Vector<float, WIDTH>::from(sums[j]);
    __syncthreads();
    if (thread >= WIDTH * blockDim.x || first + thread >= shape.k) continue;
    float total = 0;
    for (int y = 0; y < blockDim.y; ++y) total += others[y * blockDim.x + thread / WIDTH].at[thread % WIDTH];
    partials[(first + thread) * FILTER_H * FILTER_W * GROUP + j] = total;
  }
}
