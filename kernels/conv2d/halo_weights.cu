// The Hopper schedule for backward_weights with a stride of one. A block owns 64 filters by TILE_N channels of every
// tap, over one part of the pixels, and a warpgroup one row of the filter.
//
// A stage is a rectangle of the output gradient, eight pixels wide, and the input under it. A tap's operand is that
// patch from another pixel on. The swizzle follows the address, so any pixel can be the first, and one product can take
// a whole row of taps as strips that overlap.
#include "kernels/conv2d/shape.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/vectors.cuh"
#include "kernels/device/warpgroup.cuh"
#include "kernels/hopper/ring.cuh"

constexpr int warps = 4 * FILTER_H + 1;
constexpr int patch_w = 8 + FILTER_W - 1;
constexpr int pixel_bytes = 2 * TILE_N;
static_assert(ROW_COLUMNS == FILTER_W * TILE_N);

// The argument `rectangles`. A rectangle has an even `height`.
struct Rectangles {
  int count, height, stages, stage_bytes;
  Divisor across, down;
};

DEVICE int gradient_bytes(const Rectangles& rectangles) { return rectangles.height * sizeof(Tile<8, 64>); }

struct Job {
  int part, group, first_filter, first_channel;
  Tiling::Steps steps;

  DEVICE Job(const Tiling& tiling, const Rectangles& rectangles) {
    const auto [own_part, tile_m, tile_n, plane] = tiling.place(blockIdx.x);
    part = own_part;
    group = plane;
    first_filter = 64 * tile_m;
    first_channel = TILE_N * tile_n;
    steps = tiling.share(rectangles.count, part);
  }
};

DEVICE void load(const Ring& ring, const Shape& shape, const Rectangles& rectangles, const Job& job,
                 const TensorMap& input, const TensorMap& gradient) {
  const int bytes = gradient_bytes(rectangles) + (rectangles.height + FILTER_H - 1) * patch_w * pixel_bytes;
  RingPosition position;
#pragma unroll 1
  for (int index = job.steps.first; index < job.steps.first + job.steps.count; ++index) {
    const auto [band, across] = rectangles.across.divide(index);
    const auto [image, down] = rectangles.down.divide(band);
    const int x = 8 * across;
    const int y = rectangles.height * down;
    const auto [stage, full] = ring.claim(position, bytes);
    load_box(stage, gradient, full, job.group * shape.rows + job.first_filter, x, y, image);
    load_box(stage + gradient_bytes(rectangles), input, full,
             job.group * shape.source_channels.value + job.first_channel, x - shape.pad_w, y - shape.pad_h, image);
  }
}

// Sixteen of the depth are two rows of the rectangle.
DEVICE void multiply(float (&sums)[1][ROW_COLUMNS / 2], const Ring& ring, const Rectangles& rectangles, int steps,
                     int r) {
  RingPosition position;
  int previous = -1;
  pin(sums);
#pragma unroll 1
  do {
    const u32 stage = shared_address(ring.stage(position.index));
    u64 a = operand_at<128>(stage);
    u64 b = operand_at<pixel_bytes>(stage + gradient_bytes(rectangles) + r * patch_w * pixel_bytes, pixel_bytes,
                                    patch_w * pixel_bytes);
    ring.full(position.index).wait(position.parity);
    int rows = rectangles.height;
#pragma unroll 1
    do {
      begin_products();
      WARPGROUP_PRODUCT(ROW_COLUMNS, DTYPE, sums[0], a, b, 1, 1);
      commit_products();
      wait_for_products<1>();
      if (previous >= 0 && threadIdx.x % 32 == 0) ring.empty(previous).arrive();
      previous = -1;
      a += sizeof(Tile<16, 64>) / 16;
      b += 2 * patch_w * pixel_bytes / 16;
    } while ((rows -= 2) > 0);
    previous = position.index;
    position.advance(ring.stages);
  } while (--steps > 0);
  wait_for_products<0>();
  pin(sums);
}

template <typename T>
DEVICE void store(T* result, const float (&sums)[ROW_COLUMNS / 2], const Shape& shape, const Job& job, int r) {
  const int channels = shape.source_channels.value;
#pragma unroll
  for (int i = 0; i < ROW_COLUMNS / 4; ++i) {
    const int filter = job.first_filter + threadIdx.x / 32 % 4 * 16 + i % 2 * 8 + threadIdx.x % 32 / 4;
    const int tap = r * FILTER_W + i / 2 * 8 / TILE_N;
    const int channel = job.first_channel + i / 2 * 8 % TILE_N + threadIdx.x % 4 * 2;
    const float pair[2] = {sums[2 * i], sums[2 * i + 1]};
    if (filter < shape.rows && channel < channels)
      store_vector(result + ((job.group * shape.rows + filter) * shape.result_pitch + tap * channels + channel), pair);
  }
}

// Every part has at least one rectangle.
extern "C" __global__ void __launch_bounds__(32 * warps, 1)
    conv2d_halo_weights(const Tiling tiling, const __grid_constant__ Rectangles rectangles,
                        const __grid_constant__ Shape shape, Element* result, float* partials, const int result_size,
                        const __grid_constant__ TensorMap input, const __grid_constant__ TensorMap gradient) {
  extern __shared__ __align__(1024) char shared[];
  const Ring ring{shared, rectangles.stages, rectangles.stage_bytes};
  const int warp = warp_index();
  if (warp < 2 && is_elected()) prefetch(warp == 0 ? input : gradient);
  let_next_launch_start();
  ring.initialise(warps, warps - 1);
  __syncthreads();
  const Job job(tiling, rectangles);
  if (warp == warps - 1) {
    if (is_elected()) load(ring, shape, rectangles, job, input, gradient);
    return;
  }
  float sums[1][ROW_COLUMNS / 2] = {};
  multiply(sums, ring, rectangles, job.steps.count, warp / 4);
  if (partials == nullptr) return store(result, sums[0], shape, job, warp / 4);
  store(partials + static_cast<i64>(job.part) * result_size, sums[0], shape, job, warp / 4);
}
