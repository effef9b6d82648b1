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

// The argument `shape` of conv2d.toml.
struct Shape {
  int rows, columns, depth;
  int result_pitch;
  int source_h, source_w, source_pitch;
  int pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w;
  int r;
  int relu;
  int wide_output;
  Divisor grid_h, grid_w, s, source_channels;
  int h, w, k, group_filters;
  int tap_step_h, tap_step_w;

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
    if (stride == 1) return;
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
      : y(direction == backward_data ? index / shape.stride_w : 0),
        x(direction == backward_data ? index % shape.stride_w : 0),
        down(y, shape.r, shape.pad_h, shape.stride_h, shape.dilation_h, shape.tap_step_h),
        across(x, shape.s.value, shape.pad_w, shape.stride_w, shape.dilation_w, shape.tap_step_w) {}

  DEVICE int taps() const { return down.count * across.count; }
  DEVICE int depth(const Shape& shape) const {
    return direction == backward_data ? taps() * shape.source_channels.value : shape.depth;
  }

  // A tap's row and column among the phase's.
  DEVICE QuotientRemainder tap(const Shape& shape, int index) const {
    if (direction != backward_data || shape.stride_w == 1) return shape.s.divide(index);
    return {index / larger(across.count, 1), index % larger(across.count, 1)};
  }
};

// The argument `tiling`. A block does one of `parts` of the depth.
struct Tiling {
  Divisor parts, tiles_n;

  struct Steps {
    int first, count;
  };

  DEVICE Steps share(int steps, int part) const {
    const int each = parts.divide(steps + parts.value - 1).quotient;
    return {part * each, larger(smaller(each, steps - part * each), 0)};
  }
};
