#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/device/activation.cuh"
#include "kernels/device/vectors.cuh"

constexpr Activation activation = Activation::ACTIVATION;
constexpr bool has_epilogue = direction != backward_weights;

// Adds bias and residual, applies the activation, and stores. With `partials`, it stores plain sums there instead.
struct Epilogue {
  const Shape& shape;
  Element* result;
  const Element* bias;
  const Element* residual;
  int group = 0;
  float* partials = nullptr;
  int phase_y = 0;
  int phase_x = 0;

  // Of the group's first column in the result; negative if there is no such row.
  DEVICE int row_offset(int row) const {
    if (row >= shape.rows) return -1;
    if (direction == backward_weights) return (group * shape.rows + row) * shape.result_pitch;
    if (STEP_TAPS > 1) {
      const auto [line, x] = shape.grid_w.divide(row);
      if (x >= shape.line_results) return -1;
      row = line * shape.line_results + x;
    } else if (has_phases) {
      const auto [image, i, j] = shape.window(row);
      const int y = i * shape.stride_h + phase_y;
      const int x = j * shape.stride_w + phase_x;
      if (y >= shape.h || x >= shape.w) return -1;
      row = (image * shape.h + y) * shape.w + x;
    }
    return row * shape.result_pitch + group * shape.columns;
  }

  DEVICE bool is_fused() const {
    return has_epilogue && (activation != Activation::none || bias != nullptr || residual != nullptr || shape.relu);
  }

  template <int Count>
  DEVICE void activate(float (&values)[Count]) const {
#pragma unroll
    for (float& value : values) value = activated<activation>(value);
    if (activation != Activation::none || !shape.relu) return;
#pragma unroll
    for (float& value : values) value = rectified(value);
  }

  // A caller that has asked `is_fused` once for many stores can rule it out here.
  template <bool MayFuse = true, int Count>
  DEVICE void finish(float (&values)[Count], int offset, int channel) const {
    if (partials != nullptr) return store_vector(partials + offset, values);
    if constexpr (has_epilogue && MayFuse) {
      if (bias != nullptr) add_vector(values, load_vector<Count>(bias + channel));
      if (residual != nullptr) add_vector(values, load_vector<Count>(residual + offset));
      activate(values);
    }
    store_vector(result + offset, values);
  }

  // Neighbouring columns of one row. Needs `shape.wide_output`.
  template <bool MayFuse = true, int Count>
  DEVICE void store_wide(float (&values)[Count], int row, int column) const {
    const int offset = row_offset(row);
    if (offset >= 0 && column < shape.columns) finish<MayFuse>(values, offset + column, group * shape.columns + column);
  }

  template <int Count>
  DEVICE void store(float (&values)[Count], int row, int column) const {
    if (shape.wide_output) return store_wide(values, row, column);
    if (shape.result_vector == 4) return store_in_pieces<4>(values, row, column);
    if (shape.result_vector == 2) return store_in_pieces<2>(values, row, column);
    store_in_pieces<1>(values, row, column);
  }

  template <int Size, int Count>
  DEVICE void store_in_pieces(const float (&values)[Count], int row, int column) const {
    const int offset = row_offset(row);
#pragma unroll
    for (int i = 0; i < Count; i += Size) {
      float piece[Size];
#pragma unroll
      for (int j = 0; j < Size; ++j) piece[j] = values[i + j];
      if (offset >= 0 && column + i < shape.columns)
        finish(piece, offset + column + i, group * shape.columns + column + i);
    }
  }
};
