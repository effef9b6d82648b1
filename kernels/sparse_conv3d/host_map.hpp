// The neighbour map as the host builds it: for measurements, and as a check on the GPU's.
#pragma once

#include <functional>
#include <vector>

#include "foretune/point_cloud.hpp"
#include "kernels/sparse_conv3d/map_shape.hpp"

namespace foretune {

struct HostMap {
  /// Throws InputError for a point that lies too far out.
  HostMap(const PointCloud& cloud, float voxel_size, voxel::Window window);
  /// From a table, in which an output need have no voxel.
  HostMap(const MapShape& sizes, std::vector<std::int32_t> neighbour_table);

  HostMap transposed() const;

  /// `row` is its output's place in `order`. Slots rise, and each tap's start on a multiple of `slot_padding`.
  struct Pair {
    std::int32_t tap, row, input, slot;
  };
  void for_each_pair(const std::function<void(const Pair&)>& visit) const;

  MapShape shape;
  /// [output][tap]: an input, or -1.
  std::vector<std::int32_t> table;
  /// The outputs, sorted by which taps they have, and the taps of each sixteen of them.
  std::vector<std::int32_t> order;
  std::vector<std::uint32_t> masks;

 private:
  void sort_rows();
};

}  // namespace foretune
