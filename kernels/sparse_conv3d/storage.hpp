// What voxels and neighbour maps keep on the GPU.
#pragma once

#include "foretune/sparse_conv3d.hpp"
#include "kernels/sparse_conv3d/arena.hpp"
#include "kernels/sparse_conv3d/map_shape.hpp"

namespace foretune {

struct Voxels::Storage {
  std::int64_t size = 0;
  std::optional<Arena> memory = {};
  voxel::Key* keys = nullptr;
  std::int32_t* coordinates = nullptr;
  std::int32_t* of_points = nullptr;
};

struct NeighbourMap::Storage {
  MapShape shape;
  std::optional<Arena> memory = {};
  std::int32_t* order = nullptr;
  std::uint32_t* masks = nullptr;
  std::int32_t* neighbours = nullptr;
  std::int32_t* slots = nullptr;
  std::int32_t* sources = nullptr;
  std::uint32_t* slot_masks = nullptr;
  /// Each slot's output, and where each tap's slots start.
  std::int32_t* targets = nullptr;
  std::int32_t* tap_starts = nullptr;
};

}  // namespace foretune
