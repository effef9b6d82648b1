// Brings one step of the depth into shared memory: the rows' operand, then the columns'. Each lies as it does in
// global memory, so in the backward directions some have a row for each position of the depth.
#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/device/tile_copy.cuh"

constexpr int threads = WARPS * 32;
constexpr Major row_order = direction == backward_weights ? Major::side : Major::depth;
constexpr Major column_order = direction == forward ? Major::depth : Major::side;

struct Stage {
  OperandTile<row_order, TILE_M, TILE_K> rows;
  OperandTile<column_order, TILE_N, TILE_K> columns;
};
static_assert(sizeof(Stage) == STAGE_BYTES);

// Forward, filters are shuffled within each 32, so that the sums which a lane holds are those of eight neighbours.
DEVICE int shuffled_filter(int row) { return (row & ~30) | (row & 6) << 2 | (row & 24) >> 2; }

struct Operands {
  const Shape& shape;
  const Phase& phase;
  const Element* source;
  const Element* factor;
  int first_row, first_column, group;
};

// For forward and backward_data, whose rows are windows.
class WindowGather : Operands {
  using Windows = TileCopy<TILE_M, TILE_K, SOURCE_VECTOR, threads>;

  template <Direction Way = direction>
  DEVICE auto copy_weights(u32 tile, int step) const {
    if constexpr (Way == forward) {
      using Copy = TileCopy<TILE_N, TILE_K, FACTOR_VECTOR, threads>;
      const int position = step * TILE_K + Copy::column();
      return Copy(tile, [&](int i) {
        const u32 filter = first_column + shuffled_filter(Copy::row(i));
        return CopySource{factor + ((group * shape.columns + filter) * depth_ + position),
                          position < depth_ && filter < shape.columns};
      });
    } else {
      using Copy = TileCopy<TILE_K, TILE_N, FACTOR_VECTOR, threads>;
      const int channel = first_column + Copy::column();
      return Copy(tile, [&](int i) {
        const int position = step * TILE_K + Copy::row(i);
        const auto [tap, filter] = shape.source_channels.divide(position);
        const auto [r, s] = phase.tap(shape, tap);
        const u32 line = static_cast<u32>(group * shape.group_filters + filter) * shape.r + phase.down.in_filter(r);
        return CopySource{factor + ((line * shape.s.value + phase.across.in_filter(s)) * shape.columns + channel),
                          position < depth_ && channel < shape.columns};
      });
    }
  }

 public:
  DEVICE explicit WindowGather(const Operands& operands) : Operands(operands), depth_(phase.depth(shape)) {
#pragma unroll
    for (int i = 0; i < Windows::passes; ++i) {
      const int row = first_row + Windows::row(i);
      const auto [image, top, left] = shape.window(row);
      top_[i] = row < shape.rows ? top : -(1 << 30);
      left_[i] = left;
      corner_[i] = shape.source_offset(image, top, left) + group * shape.source_channels.value;
    }
  }

  DEVICE void load(const Stage& stage, int step) const {
    const auto weights = copy_weights(stage.columns.address(), step);
    const int position = step * TILE_K + Windows::column();
    const auto [tap, channel] = shape.source_channels.divide(position);
    const auto [r, s] = phase.tap(shape, tap);
    const int down = phase.down.in_window(r);
    const int across = phase.across.in_window(s);
    const u32 offset = shape.source_offset(0, down, across) + channel;
    const Windows windows(stage.rows.address(), [&](int i) {
      return CopySource{source + (corner_[i] + offset),
                        position < depth_ && shape.in_source(top_[i] + down, left_[i] + across)};
    });
  }

 private:
  int depth_;
  int top_[Windows::passes];
  int left_[Windows::passes];
  u32 corner_[Windows::passes];
};

// For backward_weights, whose depth is windows.
class PixelGather : Operands {
  using Gradients = TileCopy<TILE_K, TILE_M, FACTOR_VECTOR, threads>;
  using Windows = TileCopy<TILE_K, TILE_N, SOURCE_VECTOR, threads>;

 public:
  DEVICE explicit PixelGather(const Operands& operands) : Operands(operands) {
    const int column = first_column + Windows::column();
    const auto [tap, channel] = shape.source_channels.divide(column);
    const auto [r, s] = shape.s.divide(tap);
    down_ = column < shape.columns ? phase.down.in_window(r) : -(1 << 30);
    across_ = phase.across.in_window(s);
    channel_ = group * shape.source_channels.value + channel;
  }

  DEVICE void load(const Stage& stage, int step) const {
    const int filter = first_row + Gradients::column();
    const Gradients gradients(stage.rows.address(), [&](int i) {
      const u32 pixel = step * TILE_K + Gradients::row(i);
      return CopySource{factor + (pixel * shape.k + group * shape.rows + filter),
                        pixel < shape.depth && filter < shape.rows};
    });
    const Windows windows(stage.columns.address(), [&](int i) {
      const int pixel = step * TILE_K + Windows::row(i);
      const auto [image, top, left] = shape.window(pixel);
      return CopySource{source + (shape.source_offset(image, top + down_, left + across_) + channel_),
                        pixel < shape.depth && shape.in_source(top + down_, left + across_)};
    });
  }

 private:
  int down_, across_, channel_;
};

template <Direction Way = direction>
DEVICE auto gather_for(const Operands& operands) {
  if constexpr (Way == backward_weights) {
    return PixelGather(operands);
  } else {
    return WindowGather(operands);
  }
}
