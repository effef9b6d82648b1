// The sizes of a neighbour map, which its builders on the host and on the GPU share. convolve.cu describes its lists.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "kernels/sparse_conv3d/keys.cuh"

namespace foretune {

struct MapShape {
  voxel::Window window;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t pairs = 0;
  /// The mean number of taps that any of 64 neighbouring sorted rows has.
  double tile_taps = 0;

  static std::int64_t padded(std::int64_t count, std::int64_t unit) { return (count + unit - 1) / unit * unit; }
  std::int64_t rows() const { return padded(outputs, voxel::row_padding); }
  std::int64_t slots() const {
    return padded(pairs, voxel::slot_padding) + std::int64_t{window.taps()} * voxel::slot_padding;
  }

  void count_tile_taps(std::span<const std::uint32_t> masks) {
    const std::int64_t tiles = (outputs + 63) / 64;
    double sum = 0;
    for (std::int64_t i = 0; i < 4 * tiles; i += 4)
      sum += std::popcount(masks[i] | masks[i + 1] | masks[i + 2] | masks[i + 3]);
    tile_taps = std::round(10 * sum / static_cast<double>(tiles)) / 10;
  }
};

}  // namespace foretune
