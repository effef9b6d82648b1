// Brings one step of the depth into shared memory: TILE_M pixels' inputs, then TILE_N filters, TILE_K numbers a row.
// A thread keeps one column of VECTOR numbers, so it finds its filter tap once a step, whatever the number of rows.
#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/mma.cuh"

template <int Threads>
class Gather {
 public:
  static constexpr int row_bytes = TILE_K * 2;
  static constexpr int filter_offset = TILE_M * row_bytes;
  static constexpr int stage_bytes = (TILE_M + TILE_N) * row_bytes;

  DEVICE Gather(const Shape& shape, const Element* input, const Element* weights, int first_pixel, int first_filter,
                int group)
      : shape_(shape),
        input_(input + group * shape.group_channels.value),
        weights_(weights + (group * shape.group_filters + first_filter) * shape.depth),
        filters_(shape.group_filters - first_filter) {
#pragma unroll
    for (int i = 0; i < pixel_passes; ++i) {
      const int pixel = first_pixel + row(i);
      const auto [image, top, left] = shape.window(pixel);
      top_[i] = pixel < shape.pixels ? top : shape.h;
      left_[i] = left;
      corner_[i] = ((static_cast<u32>(image) * shape.h + top) * shape.w + left) * shape.c;
    }
  }

  DEVICE void load(u32 stage, int step) const {
    const int position = step * TILE_K + column();
    const bool in_depth = position < shape_.depth;
    const auto [tap, channel] = shape_.group_channels.divide(position);
    const auto [r, s] = shape_.s.divide(tap);
    const int down = r * shape_.dilation_h;
    const int across = s * shape_.dilation_w;
    const u32 offset = (static_cast<u32>(down) * shape_.w + across) * shape_.c + channel;

    u16 held[pixel_passes + filter_passes];
#pragma unroll
    for (int i = 0; i < filter_passes; ++i) {
      const int filter = filter_at(row(i));
      if (fits(i, TILE_N))
        copy(stage + filter_offset, i, weights_ + (filter * shape_.depth + position), in_depth && filter < filters_,
             held[pixel_passes + i]);
    }
#pragma unroll
    for (int i = 0; i < pixel_passes; ++i) {
      const bool inside = static_cast<u32>(top_[i] + down) < shape_.h && static_cast<u32>(left_[i] + across) < shape_.w;
      if (fits(i, TILE_M)) copy(stage, i, input_ + (corner_[i] + offset), in_depth && inside, held[i]);
    }
    if constexpr (VECTOR == 1) {
#pragma unroll
      for (int i = 0; i < pixel_passes + filter_passes; ++i) {
        const u32 to = i < pixel_passes ? place(stage, i) : place(stage + filter_offset, i - pixel_passes);
        asm volatile("st.shared.b16 [%0], %1;" ::"r"(to), "h"(held[i]));
      }
    }
  }

 private:
  static constexpr int threads_per_row = TILE_K / VECTOR;
  static constexpr int rows_per_pass = Threads / threads_per_row;
  static constexpr int pixel_passes = ceil_div(TILE_M, rows_per_pass);
  static constexpr int filter_passes = ceil_div(TILE_N, rows_per_pass);

  static DEVICE int column() { return threadIdx.x % threads_per_row * VECTOR; }
  static DEVICE int row(int pass) { return threadIdx.x / threads_per_row + pass * rows_per_pass; }
  static DEVICE bool fits(int pass, int rows) { return rows % rows_per_pass == 0 || row(pass) < rows; }
  static DEVICE u32 place(u32 tile, int pass) {
    return tile + swizzled<row_bytes>(row(pass), column() / 8) + column() % 8 * 2;
  }

  // Filters are shuffled within each 32, so that the sums which a lane holds are those of eight neighbours.
  static DEVICE int filter_at(int row) { return (row & ~30) | (row & 6) << 2 | (row & 24) >> 2; }

  // An asynchronous copy moves four bytes at least, so single numbers go through a register.
  static DEVICE void copy(u32 tile, int pass, const Element* from, bool valid, u16& held) {
    if constexpr (VECTOR == 1) {
      held = valid ? __ldg(&from->bits) : 0;
    } else {
      copy_async<VECTOR * 2>(place(tile, pass), from, valid);
    }
  }

  const Shape& shape_;
  const Element* input_;
  const Element* weights_;
  int filters_;
  int top_[pixel_passes];
  int left_[pixel_passes];
  // The offset of a window's corner. It may lie outside the tensor, and wraps.
  u32 corner_[pixel_passes];
};
