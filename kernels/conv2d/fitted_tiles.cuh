// Which tiles a block of fitted.cu does, and the two producer threads that copy their operands.
#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/hopper/ring.cuh"

// One tap's weights for TILE_K of the depth. In backward_data they lie across the depth, in strips.
constexpr Major weight_order = direction == forward ? Major::depth : Major::side;
struct Weights {
  OperandTile<weight_order, WEIGHT_STRIP, TILE_K> strips[ceil_div(TILE_N, WEIGHT_STRIP)];
};
static_assert(sizeof(Weights) == WEIGHT_BYTES);

// The argument `fitting`. A patch is `boxes` times `box_rows` neighbouring pixels, and starts `slack` pixels before the
// corner of the tile's first window. It serves all rows of the filter if `is_whole`, and else one.
struct Fitting {
  int count, source_stages, source_bytes, weight_stages, slabs;
  int is_aligned, is_resident, is_plain, is_whole, lower_h, lower_w, slack, boxes, box_rows, source_pixels;
  Divisor tiles_n, groups;
};

// Tiles that share their rows are neighbours, so they run together and share them in the cache.
struct Job {
  int first_row, first_column, group;

  DEVICE Job(const Fitting& fitting, int index) {
    const auto [line, tile_n] = fitting.tiles_n.divide(index);
    const auto [tile_m, in_line] = fitting.groups.divide(line);
    first_row = tile_m * TILE_M;
    first_column = PACKED_RESULT ? 0 : tile_n * TILE_N;
    group = in_line;
  }
};

// A window's first pixel, which may lie in the padding.
struct Corner {
  int image, y, x;

  DEVICE Corner(const Shape& shape, const Fitting& fitting, int row) {
    const Shape::Window window = shape.window(row);
    image = window.image;
    y = window.top + fitting.lower_h;
    x = window.left + fitting.lower_w;
  }

  DEVICE int pixel(const Shape& shape) const { return (image * shape.source_h + y) * shape.source_w + x; }
};

// Goes through a tile's depth: all taps for TILE_K channels, and then for the next.
struct Step {
  int channel = 0, r = 0, s = 0;

  DEVICE bool starts_source(const Fitting& fitting) const {
    return !HALO || (s == 0 && (r == 0 || !fitting.is_whole) && (!PACKED_SOURCE || channel == 0));
  }

  // False after the last.
  DEVICE bool advance(const Shape& shape) {
    if (++s < shape.s.value) return true;
    s = 0;
    if (++r < shape.r) return true;
    r = 0;
    channel += TILE_K;
    return channel < shape.source_channels.value;
  }
};

DEVICE void load_sources(const Ring& ring, const Shape& shape, const Fitting& fitting, const TensorMap& map) {
  RingPosition position;
  for (int index = blockIdx.x; index < fitting.count; index += gridDim.x) {
    const Job job(fitting, index);
    const Corner corner(shape, fitting, job.first_row);
    Step step;
#pragma unroll 1
    do {
      if (!step.starts_source(fitting)) continue;
      const auto [stage, full] = ring.claim(position, fitting.source_bytes);
      if (!HALO && !fitting.is_plain) {
        load_windows(stage, map, full, job.group * shape.source_channels.value + step.channel, corner.x, corner.y,
                     corner.image, step.s * shape.dilation_w, step.r * shape.dilation_h);
        continue;
      }
      const int first = corner.pixel(shape) + step.r * shape.dilation_h * shape.source_w - fitting.slack;
#pragma unroll 1
      for (int row = 0; row < fitting.boxes * fitting.box_rows; row += fitting.box_rows)
        load_box(stage + row * TILE_K * 2, map, full, step.channel, job.group, first + row);
    } while (step.advance(shape));
  }
}

// A packed patch has all channels, and is one plain copy. TMA takes several times as long over rows that start off its
// 128-byte lines.
DEVICE void load_packed_sources(const Ring& ring, const Shape& shape, const Fitting& fitting, const Element* source) {
  RingPosition position;
  for (int index = blockIdx.x; index < fitting.count; index += gridDim.x) {
    const int first = Corner(shape, fitting, Job(fitting, index).first_row).pixel(shape) - fitting.slack;
    const int start = larger(first, 0);
    const int bytes = larger(smaller(first + fitting.boxes * fitting.box_rows, fitting.source_pixels) - start, 0) *
                      shape.source_pitch * 2;
    const auto [stage, full] = ring.claim(position, bytes);
    if (bytes > 0)
      load_bytes(stage + (start - first) * shape.source_pitch * 2, source + start * shape.source_pitch, bytes, full);
  }
}

// Resident weights are loaded for the block's first tile, and serve all of them.
DEVICE void load_weights(const Ring& ring, const Shape& shape, const Fitting& fitting, const TensorMap& map) {
  if (fitting.is_aligned) wait_for_previous_launch();
  RingPosition position;
  for (int index = blockIdx.x; index < fitting.count; index += gridDim.x) {
    const Job job(fitting, index);
    Step step;
#pragma unroll 1
    do {
      const auto [weights, full] = claim<Weights>(ring, position);
      const int tap = step.r * shape.s.value + step.s;
      const int filters = job.group * shape.group_filters;
#pragma unroll
      for (int i = 0; i < ceil_div(TILE_N, WEIGHT_STRIP); ++i) {
        const int column = job.first_column + i * WEIGHT_STRIP;
        if (direction == forward) {
          load_box(weights.strips[i].address(), map, full, step.channel, tap, filters + column);
        } else {
          load_box(weights.strips[i].address(), map, full, column, shape.r * shape.s.value - 1 - tap,
                   filters + step.channel);
        }
      }
    } while (step.advance(shape));
    if (fitting.is_resident) return;
  }
}
