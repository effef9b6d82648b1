// The frame of the schedules for small groups, which are bound by memory. A warp slides down a band of the result, and
// reads each row of the source once. It owns SLICE channels of a few *sites*: runs of WINDOWS neighbouring windows.
//
// A step takes the source rows that one row of windows adds, and serves the `live_rows` rows of windows that overlap
// them. In backward_data a window stands for STRIDE by STRIDE results. With dilation, a site's windows lie that far
// apart, so that they share their pixels all the same.
#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/device/async_copy.cuh"

constexpr int warps = 4;
constexpr int stages = 4;
constexpr int taps = FILTER_H * FILTER_W;

constexpr bool upsamples = direction == backward_data;
constexpr int source_step = upsamples ? 1 : STRIDE;
constexpr int result_step = upsamples ? STRIDE : 1;
constexpr int live_rows = ceil_div(FILTER_H, STRIDE);
constexpr int live_columns = ceil_div(FILTER_W, STRIDE);
constexpr int source_columns = upsamples ? WINDOWS + live_columns - 1 : (WINDOWS - 1) * STRIDE + FILTER_W;

constexpr int site_lanes = SLICE / WIDTH;
constexpr int warp_sites = 32 / site_lanes;

// The filter's row that joins a live row, of which 0 is the oldest, to one of a step's STRIDE source or result rows.
// It may lie past the filter.
__host__ __device__ constexpr int tap_row(int live, int part) {
  return STRIDE * (upsamples ? live : live_rows - 1 - live) + part;
}

// Where a run's window finds the filter's column s.
__host__ __device__ constexpr int source_column(int window, int s) {
  return upsamples ? window + live_columns - 1 - s / STRIDE : window * STRIDE + s;
}

// One pixel of each of a warp's sites. The padding spreads neighbouring pixels over the banks, for `load_matrices`.
struct alignas(16) Column {
  Element at[warp_sites][SLICE];
  Element padding[8];
};

struct Stage {
  Column source[source_step * source_columns + (direction == backward_weights ? WINDOWS : 0)];

  DEVICE const Column& under(int row, int column) const { return source[row * source_columns + column]; }
  // In backward_weights, the output gradient of the newest row of windows.
  DEVICE const Column& above(int window) const { return under(source_step, window); }
};

// A block's weights as they lie in memory, and each warp's ring.
struct SlidingMemory {
  Stage rings[warps][stages];
  Element weights[direction == backward_weights ? 8 : SLICE * taps * GROUP];
};
static_assert(sizeof(SlidingMemory) == SLIDING_BYTES);

// The argument `sliding`. A job is one band of a block's sites.
struct Sliding {
  int sites, jobs, rows, band_rows, result_h, result_w;
  Divisor slices, bands, row_runs, lattice_h, lattice_w;
};

struct Band {
  int first, end, first_site;

  DEVICE Band(const Sliding& sliding, int job) {
    const auto [block, band] = sliding.bands.divide(job);
    first = band * sliding.band_rows;
    end = smaller(first + sliding.band_rows, sliding.rows);
    first_site = (block * warps + threadIdx.x / 32) * warp_sites;
  }

  // The row of windows that is complete after a step, if `live` is 0.
  static DEVICE int row_at(int step, int live) { return step - (live_rows - 1) + live; }
  DEVICE bool has(int row) const { return row >= first && row < end; }
};

struct Site {
  int image, top, left;

  // One that does not exist lies outside the tensors.
  DEVICE Site(const Sliding& sliding, int index) {
    const auto [line, run] = sliding.row_runs.divide(index);
    const auto [plane, across] = sliding.lattice_w.divide(line);
    const auto [in_batch, down] = sliding.lattice_h.divide(plane);
    image = in_batch;
    top = index < sliding.sites ? down : -(1 << 29);
    left = run * WINDOWS * sliding.lattice_w.value + across;
  }

  DEVICE int result_y(const Shape& shape, int row, int part) const {
    return (top + row * shape.dilation_h) * result_step + part - shape.pad_h % result_step;
  }
  DEVICE int result_x(const Shape& shape, int window, int part) const {
    return (left + window * shape.dilation_w) * result_step + part - shape.pad_w % result_step;
  }
};

// A site's lanes copy `Columns` pixels of one row after another.
template <int Columns>
class RowCopy {
  static constexpr int pixel_lanes = SLICE / COPY_VECTOR;
  static constexpr int pass_columns = site_lanes / pixel_lanes;

 public:
  DEVICE RowCopy(const Shape& shape, const Element* tensor, int height, int width, int image, int top, int left,
                 int first_channel)
      : tensor_(tensor),
        height_(height),
        top_(top),
        row_pitch_(width * shape.source_pitch),
        pass_pitch_(pass_columns * shape.dilation_w * shape.source_pitch) {
    const int x = left + column() * shape.dilation_w;
    corner_ = (static_cast<u32>(image) * height * width + x) * shape.source_pitch + first_channel + channel();
#pragma unroll
    for (int pass = 0; pass * pass_columns < Columns; ++pass)
      inside_ |= u32{static_cast<u32>(x + pass * pass_columns * shape.dilation_w) < width} << pass;
    if (first_channel + channel() >= shape.source_pitch) inside_ = 0;
  }

  DEVICE void operator()(const Column& first, int down) const {
    const u32 y = top_ + down;
    const u32 inside = y < height_ ? inside_ : 0;
    const u32 to = shared_address(&(&first)[column()].at[threadIdx.x % 32 / site_lanes][channel()]);
#pragma unroll
    for (int pass = 0; pass * pass_columns < Columns; ++pass) {
      if ((pass + 1) * pass_columns <= Columns || pass * pass_columns + column() < Columns) {
        copy_numbers<COPY_VECTOR>(to + pass * pass_columns * sizeof(Column),
                                  tensor_ + (corner_ + y * row_pitch_ + pass * pass_pitch_), inside >> pass & 1);
      }
    }
  }

 private:
  static DEVICE int column() { return threadIdx.x % site_lanes / pixel_lanes; }
  static DEVICE int channel() { return threadIdx.x % pixel_lanes * COPY_VECTOR; }

  const Element* tensor_;
  int height_, top_;
  u32 row_pitch_, pass_pitch_, corner_, inside_ = 0;
};

// A warp's way down a band. Constructing it starts the first copies.
class Slide {
 public:
  const Band band;
  // That of this lane's copies.
  const Site site;

  DEVICE Slide(const Shape& shape, const Sliding& sliding, SlidingMemory& memory, const Element* source,
               const Element* gradient, int job, int first_channel)
      : band(sliding, job),
        site(sliding, band.first_site + threadIdx.x % 32 / site_lanes),
        shape_(shape),
        ring_(memory.rings[threadIdx.x / 32]),
        copy_source_(shape, source, shape.source_h, shape.source_w, site.image,
                     site.top + origin(shape.pad_h, shape.dilation_h, live_rows),
                     site.left * source_step + origin(shape.pad_w, shape.dilation_w, live_columns), first_channel),
        copy_gradient_(shape, gradient, sliding.result_h, sliding.result_w, site.image, site.top, site.left,
                       first_channel) {
#pragma unroll 1
    for (int stage = 0; stage < stages - 1; ++stage) copy(stage, band.first + stage);
  }

  // Calls `use(stage, step)` for each step.
  template <typename Use>
  DEVICE void run(Use use) const {
#pragma unroll 1
    for (int step = band.first; step < end(); ++step) {
      const u32 stage = static_cast<u32>(step - band.first) % stages;
      wait_for_copies<stages - 2>();
      __syncwarp();
      copy((stage + stages - 1) % stages, step + stages - 1);
      use(ring_[stage], step);
    }
    __syncwarp();
  }

 private:
  static DEVICE int origin(int pad, int dilation, int live) {
    return upsamples ? pad / STRIDE - (live - 1) * dilation : -pad;
  }
  DEVICE int end() const { return band.end + live_rows - 1; }

  DEVICE void copy(int stage, int step) const {
    if (step < end()) {
#pragma unroll
      for (int row = 0; row < source_step; ++row)
        copy_source_(ring_[stage].under(row, 0), (step * source_step + row) * shape_.dilation_h);
    }
    if (direction == backward_weights && step < band.end)
      copy_gradient_(ring_[stage].above(0), step * shape_.dilation_h);
    commit_copies();
  }

  const Shape& shape_;
  const Stage* ring_;
  RowCopy<source_columns> copy_source_;
  RowCopy<WINDOWS> copy_gradient_;
};

// Starts the copy of a slice's weights. Call it before constructing a `Slide`, and `wait_for_weights` after.
DEVICE void copy_weights(SlidingMemory& memory, const Shape& shape, const Element* weights, int first_channel) {
  const int own = (shape.source_pitch - first_channel) * taps * GROUP;
  for (int i = COPY_VECTOR * threadIdx.x; i < SLICE * taps * GROUP; i += COPY_VECTOR * 32 * warps)
    copy_numbers<COPY_VECTOR>(shared_address(memory.weights + i), weights + (first_channel * taps * GROUP + i),
                              i < own);
  commit_copies();
}

DEVICE void wait_for_weights() {
  wait_for_copies<stages - 1>();
  __syncthreads();
}

// In backward_weights, each warp leaves a slice's gradients here. Their total is the block's part of the result.
struct SliceGradients {
  float at[warps][SLICE * taps * GROUP];

  DEVICE void add_up(float* part, const Shape& shape, int first_channel) const {
    __syncthreads();
    const int own = smaller(shape.source_pitch - first_channel, SLICE) * taps * GROUP;
    for (int i = threadIdx.x; i < own; i += 32 * warps) {
      float total = 0;
#pragma unroll
      for (int warp = 0; warp < warps; ++warp) total += at[warp][i];
      part[first_channel * taps * GROUP + i] = total;
    }
  }
};
