#pragma once

#include "kernels/conv2d/shape.cuh"

// Eight neighbouring filters' sums for one pixel.
struct Piece {
  float values[8];

  DEVICE void add(const Element* eight) {
    const uint4 words = *reinterpret_cast<const uint4*>(eight);
    const u32 pairs[4] = {words.x, words.y, words.z, words.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      values[2 * i] += unpack<Element>(pairs[i]).x;
      values[2 * i + 1] += unpack<Element>(pairs[i]).y;
    }
  }
};

// Unlike fmaxf, keeps a NaN.
DEVICE float at_least(float x, float floor) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(floor));
  return x;
}

// Adds bias and residual, applies ReLU, and stores.
struct Epilogue {
  const Shape& shape;
  Element* output;
  const Element* bias;
  const Element* residual;
  int group;

  // Needs `shape.wide_output`. `filter` counts within the group.
  DEVICE void store_wide(Piece piece, int pixel, int filter) const {
    if (pixel >= shape.pixels || filter >= shape.group_filters) return;
    const int channel = group * shape.group_filters + filter;
    const int offset = pixel * shape.k + channel;
    if (bias != nullptr) piece.add(bias + channel);
    if (residual != nullptr) piece.add(residual + offset);
    float(&v)[8] = piece.values;
    if (shape.relu) {
#pragma unroll
      for (float& value : v) value = at_least(value, 0);
    }
    *reinterpret_cast<uint4*>(output + offset) = {pack<Element>(v[0], v[1]), pack<Element>(v[2], v[3]),
                                                  pack<Element>(v[4], v[5]), pack<Element>(v[6], v[7])};
  }

  DEVICE void store(const Piece& piece, int pixel, int filter) const {
    if (shape.wide_output) return store_wide(piece, pixel, filter);
    if (pixel >= shape.pixels) return;
    const int channel = group * shape.group_filters + filter;
    const int offset = pixel * shape.k + channel;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (filter + i >= shape.group_filters) return;
      float value = piece.values[i];
      if (bias != nullptr) value += to_float(bias[channel + i]);
      if (residual != nullptr) value += to_float(residual[offset + i]);
      output[offset + i] = from_float<Element>(shape.relu ? at_least(value, 0) : value);
    }
  }
};
