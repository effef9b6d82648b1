// Made-up scans to train on, and whatever else a problem can stand for.
#pragma once

#include <optional>

#include "foretune/hook.hpp"
#include "kernels/sparse_conv3d/host_map.hpp"

namespace foretune {

struct Scene {
  PointCloud cloud;
  float voxel_size;
  voxel::Window window;
};

/// A scanner among boxes: a few rings out of doors, or a dense scan of a room. The same number gives the same scene.
Scene made_up_scene(std::int64_t number);

/// The map that a problem is measured with.
const HostMap& map_of_problem(const Hook& hook);

}  // namespace foretune
