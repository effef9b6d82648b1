// Each direction of the convolution is a matrix product of `rows` by `columns`, over a depth, for each group.
//
//   direction          source           factor           rows           columns          depth
//   forward            input            weights          output pixels  filters          taps x channels
//   backward_data      output gradient  weights          input pixels   channels         taps x filters
//   backward_weights   input            output gradient  filters        taps x channels  output pixels
//
// The source is read through windows, one for each point of a grid. With strides, backward_data falls into phases:
// the input pixels with the same remainders, which all use the same few taps.
#pragma once

#include "kernels/device/divisor.cuh"
#include "kernels/device/numbers.cuh"

using Element = DTYPE;

enum Direction { forward, backward_data, backward_weights };
constexpr Direction direction = DIRECTION;

constexpr bool has_phases = PHASED;

// The argument `shape` of conv2d.toml.
struct Shape {
  int rows, columns, depth;
  int result_pitch;
  int source_h, source_w, source_pitch;
  int pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w;
  int r;
  int relu;
  int wide_output, result_vector;
  Divisor grid_h, grid_w, s, source_channels;
  int h, w, k, group_filters;
  int tap_step_h, tap_step_w;
  // Where filters slide, only so many points of a line of the grid give a result.
  int line_results;

  struct Window {
    int image, top, left;
  };

  // Before the taps' offsets are added.
  DEVICE Window window(int point) const {
    const auto [line, column] = grid_w.divide(point);
    const auto [image, row] = grid_h.divide(line);
    return direction == backward_data ? Window{image, row, column} : Window{image, row * stride_h, column * stride_w};
  }

  DEVICE bool in_source(int y, int x) const { return static_cast<u32>(y) < source_h && static_cast<u32>(x) < source_w; }

  // It may lie outside the tensor, and wraps.
  DEVICE u32 source_offset(int image, int y, int x) const {
    return ((static_cast<u32>(image) * source_h + y) * source_w + x) * source_pitch;
  }
};

// The taps that a phase uses along one axis.
struct Taps {
  int count, first, step, origin, spacing;

  DEVICE Taps(int phase, int size, int pad, int stride, int dilation, int tap_step)
      : count(size), first(0), step(1), origin(-pad), spacing(dilation) {
    if (direction != backward_data) return;
    origin = pad;
    spacing = -dilation;
    if (has_phases && stride > 1) keep_those_of(phase, size, pad, stride, dilation, tap_step);
  }

  DEVICE void keep_those_of(int phase, int size, int pad, int stride, int dilation, int tap_step) {
    while (first < size && (phase + pad - first * dilation) % stride != 0) ++first;
    step = tap_step;
    count = (size - first + step - 1) / step;
    origin = (phase + pad - first * dilation) / stride;
    spacing = -step * dilation / stride;
  }

  DEVICE int in_filter(int i) const { return first + i * step; }
  DEVICE int in_window(int i) const { return origin + i * spacing; }
};

struct Phase {
  int y, x;
  Taps down, across;

  DEVICE Phase(const Shape& shape, int index)
      : y(has_phases ? index / shape.stride_w : 0),
        x(has_phases ? index % shape.stride_w : 0),
        down(y, shape.r, shape.pad_h, shape.stride_h, shape.dilation_h, shape.tap_step_h),
        across(x, shape.s.value, shape.pad_w, shape.stride_w, shape.dilation_w, shape.tap_step_w) {}

  DEVICE int taps() const { return down.count * across.count; }
  DEVICE int depth(const Shape& shape) const { return has_phases ? taps() * shape.source_channels.value : shape.depth; }

  // A tap's row and column among the phase's.
  DEVICE QuotientRemainder tap(const Shape& shape, int index) const {
    if (!has_phases || shape.stride_w == 1) return shape.s.divide(index);
    return {index / larger(across.count, 1), index % larger(across.count, 1)};
  }
};

// The argument `tiling`. A job is one of `parts` of the depth of one tile. A plane is a group's, or a phase's, tiles.
struct Tiling {
  Divisor parts, cluster_parts, tiles_n, planes, tiles_m;

  struct Place {
    int part, tile_m, tile_n, plane;
  };

  // Jobs that read the same pixels are neighbours. They then run side by side, and L2 answers them together, which
  // makes a weight gradient up to 1.4 times as fast. Only a cluster's parts have to come first.
  //
  // A caller that has one part or one plane says so, since each division here delays a block's first copy.
  template <bool HasParts = true, bool HasPlanes = true>
  DEVICE Place place(int index) const {
    const auto [tile, in_cluster] = HasParts ? cluster_parts.divide(index) : QuotientRemainder{index, 0};
    const auto [line, tile_n] = tiles_n.divide(tile);
    const auto [band, plane] = HasPlanes ? planes.divide(line) : QuotientRemainder{line, 0};
    const auto [in_workspace, tile_m] = HasParts ? tiles_m.divide(band) : QuotientRemainder{0, band};
    return {in_cluster + in_workspace, tile_m, tile_n, plane};
  }

  struct Steps {
    int first, count;
  };

  DEVICE Steps share(int steps, int part) const {
    const int each = parts.divide(steps + parts.value - 1).quotient;
    return {part * each, larger(smaller(each, steps - part * each), 0)};
  }
};
