// A first layer's pixels are too narrow to be copied one by one. So the input under a rectangle of the output is copied
// once, as it lies, and warps pick their operands out of that patch.
#pragma once

#include "kernels/conv2d/shape.cuh"
#include "kernels/device/async_copy.cuh"

constexpr int threads = WARPS * 32;

// The argument `patches`. A patch's rows lie `pitch` numbers apart, which is the input's own pitch modulo eight. So
// one shift lines all of them up with the input's 16-byte chunks.
struct Patches {
  int count, steps, rectangle_h, patch_h, pitch, patch_bytes;
  Divisor rectangle_w, rectangles_down, rectangles_across, row_chunks;

  // Of the window of a rectangle's pixel, from the patch's first number.
  DEVICE int corner(const Shape& shape, int y, int x) const {
    return y * shape.stride_h * pitch + x * shape.stride_w * shape.source_pitch;
  }

  // Of the number under one of a filter's weights, from the window's corner.
  DEVICE int offset(const Shape& shape, int position) const {
    const auto [tap, channel] = shape.source_channels.divide(position);
    const auto [r, s] = shape.s.divide(tap);
    return r * shape.dilation_h * pitch + s * shape.dilation_w * shape.source_pitch + channel;
  }
};

struct Rectangle {
  int image, top, left;
  // Of the patch's first number: in its row of the input, and from its chunk's start.
  int start, shift;

  DEVICE Rectangle(const Shape& shape, const Patches& patches, const Element* input, int index) {
    const auto [band, across] = patches.rectangles_across.divide(index);
    const auto [in_image, down] = patches.rectangles_down.divide(band);
    image = in_image;
    top = down * patches.rectangle_h;
    left = across * patches.rectangle_w.value;
    start = (left * shape.stride_w - shape.pad_w) * shape.source_pitch;
    shift =
        (reinterpret_cast<u64>(input) / 2 + shape.source_offset(image, top * shape.stride_h - shape.pad_h, 0) + start) %
        8;
  }

  DEVICE bool has(const Shape& shape, const Patches& patches, int y, int x) const {
    return y < patches.rectangle_h && top + y < shape.grid_h.value && left + x < shape.grid_w.value;
  }
  DEVICE u32 pixel(const Shape& shape, int y, int x) const {
    return (image * shape.grid_h.value + top + y) * shape.grid_w.value + left + x;
  }
};

DEVICE void copy_patch(u16* patch, const Shape& shape, const Patches& patches, const Element* input,
                       const Rectangle& at) {
  const int row_length = shape.source_w * shape.source_pitch;
  for (int i = threadIdx.x; i < patches.patch_h * patches.row_chunks.value; i += threads) {
    const auto [row, chunk] = patches.row_chunks.divide(i);
    const int y = at.top * shape.stride_h - shape.pad_h + row;
    const int row_start = at.shift + row * patches.pitch;
    const int x = at.start - row_start % 8 + 8 * chunk;
    copy_clipped_async(patch + row_start / 8 * 8 + 8 * chunk, input + shape.source_offset(at.image, y, 0) + x, x,
                       static_cast<u32>(y) < shape.source_h ? row_length : 0);
  }
  commit_copies();
}

// Two numbers of a patch, at these offsets in bytes.
DEVICE u32 pair_at(const char* numbers, u32 low, u32 high) {
  return __byte_perm(*reinterpret_cast<const u16*>(numbers + low), *reinterpret_cast<const u16*>(numbers + high),
                     0x5410);
}
