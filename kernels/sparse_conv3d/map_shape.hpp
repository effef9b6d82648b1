// The sizes of a neighbour map, which its builders on the host and on the GPU share. convolve.cu describes its lists.
#pragma once

#include <cmath>
#include <cstdint>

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

  void take(const voxel::MapCounts& counts) {
    pairs = counts.pairs;
    tile_taps = std::round(10.0 * counts.tile_taps / static_cast<double>(padded(outputs, 64)) * 64) / 10;
  }
};

}  // namespace foretune
