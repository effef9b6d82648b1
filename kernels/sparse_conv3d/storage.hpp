// What voxels and neighbour maps keep on the GPU.
#pragma once

#include "foretune/sparse_conv3d.hpp"
#include "kernels/sparse_conv3d/map_shape.hpp"
#include "kernels/sparse_conv3d/sort.hpp"

namespace foretune {

struct Voxels::Storage {
  std::int64_t size = 0;
  bool has_clouds = false;
  std::optional<Arena> memory = {};
  voxel::Key* keys = nullptr;
  std::int32_t* coordinates = nullptr;
  std::int32_t* of_points = nullptr;
};

struct NeighbourMap::Storage {
  MapShape shape;
  std::optional<Arena> row_memory = {};
  std::optional<Arena> slot_memory = {};
  std::int32_t* order = nullptr;
  std::uint32_t* masks = nullptr;
  std::int32_t* neighbours = nullptr;
  std::int32_t* slots = nullptr;
  std::int32_t* sources = nullptr;
  std::uint32_t* slot_masks = nullptr;
};

}  // namespace foretune
