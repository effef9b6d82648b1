#pragma once

#include "kernels/device/divisor.cuh"
#include "kernels/device/numbers.cuh"

using Element = DTYPE;

// The argument `shape` of conv2d.toml. A pixel is one (image, row, column) of the output, and the depth is one
// output's whole reduction: filter rows, filter columns and the group's channels.
struct Shape {
  int pixels;
  int depth;
  int c, h, w, k;
  int group_filters;
  int pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w;
  int relu;
  int wide_output;
  Divisor out_h, out_w, s, group_channels;

  struct Window {
    int image, top, left;
  };

  DEVICE Window window(int pixel) const {
    const auto [line, column] = out_w.divide(pixel);
    const auto [image, row] = out_h.divide(line);
    return {image, row * stride_h - pad_h, column * stride_w - pad_w};
  }
};
