// The convolution as a product: a row is a point of a grid over the images, and a column is a filter.
//
// Where filters slide, a later tap's operand is an earlier one's rows, moved on by a few. A line of the grid then ends
// with points that give no result, and are there to be moved onto. With a stride of one, those for the padding on the
// right are left out, since the next line starts with as many zeros.
#pragma once

#include "kernels/device/activation.cuh"
#include "kernels/device/clipped_store.cuh"
#include "kernels/device/divisor.cuh"

using Element = DTYPE;

struct Shape {
  int points, h, w, c, k, out_w, pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, r, row_plates, relu,
      wide_output;
  Divisor grid_h, grid_w, s, slabs;

  struct Window {
    int image, top, left;
  };

  DEVICE Window window(int point) const {
    const auto [line, x] = grid_w.divide(point);
    const auto [image, y] = grid_h.divide(line);
    return {image, y * stride_h - pad_h, x * stride_w - pad_w};
  }

  struct Tap {
    int down, slab, across;
  };

  DEVICE Tap tap_of(int plate) const {
    const auto [rest, across] = s.divide(plate);
    const auto [down, slab] = slabs.divide(rest);
    return {down, slab, across};
  }
};

// Whole tiles' sums start at the bias, so only the residual and ReLU are left for their rounded results.
struct Output {
  const Shape& shape;
  Element* result;
  const Element* bias;
  const Element* residual;

  DEVICE int columns() const { return shape.k; }
  DEVICE bool is_fused() const { return residual != nullptr || shape.relu; }

  DEVICE int row_offset(int point) const {
    const auto [line, x] = shape.grid_w.divide(point);
    return point < shape.points && x < shape.out_w ? (line * shape.out_w + x) * shape.k : -1;
  }

  DEVICE u32 finish_pair(u32 pair, u32 added) const {
    const float2 sum = unpack<Element>(pair);
    const float2 more = unpack<Element>(added);
    return shape.relu ? pack<Element>(rectified(sum.x + more.x), rectified(sum.y + more.y))
                      : pack<Element>(sum.x + more.x, sum.y + more.y);
  }

  DEVICE void store_wide(float (&four)[4], int point, int column) const {
    const int offset = row_offset(point);
    if (offset < 0) return;
    if (bias != nullptr || is_fused()) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (column + i >= shape.k) break;
        if (bias != nullptr) four[i] += to_float(bias[column + i]);
        if (residual != nullptr) four[i] += to_float(residual[offset + column + i]);
        if (shape.relu) four[i] = rectified(four[i]);
      }
    }
    store_clipped(result + offset, column, shape.k, shape.wide_output != 0, four);
  }
};
