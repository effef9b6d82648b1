#include "kernels/sparse_conv3d/host_map.hpp"

#include <algorithm>

#include "foretune/sparse_conv3d.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Keys = std::vector<voxel::Key>;

Keys distinct(Keys keys) {
  std::erase(keys, voxel::no_key);
  std::sort(keys.begin(), keys.end());
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

Keys voxels_of(const PointCloud& cloud, float voxel_size) {
  Keys keys;
  for (const auto& point : cloud.points) {
    const auto along = [&](std::size_t axis) {
      const float at = std::floor(point[axis] / voxel_size);
      if (!(std::abs(at) <= Voxels::max_coordinate))
        throw InputError(concat("point ", keys.size(), " lies more than ", with_commas(Voxels::max_coordinate),
                                " voxels from the origin"));
      return static_cast<int>(at);
    };
    keys.push_back(voxel::Place{0, along(0), along(1), along(2)}.key());
  }
  return distinct(std::move(keys));
}

Keys outputs_of(const Keys& inputs, voxel::Window window) {
  if (window.stride == 1) return inputs;
  Keys keys;
  for (const voxel::Key input : inputs) {
    for (int which = 0; which < window.reach() * window.reach() * window.reach(); ++which)
      keys.push_back(window.output_of(input, which));
  }
  return distinct(std::move(keys));
}

}  // namespace

HostMap::HostMap(const PointCloud& cloud, float voxel_size, voxel::Window window) {
  const Keys inputs = voxels_of(cloud, voxel_size);
  const Keys outputs = outputs_of(inputs, window);
  shape = {window, std::ssize(inputs), std::ssize(outputs)};
  // As the outputs rise, so do the inputs under any one tap.
  std::vector<std::int32_t> next(window.taps());
  for (const voxel::Key output : outputs) {
    for (int tap = 0; tap < window.taps(); ++tap) {
      const voxel::Key wanted = window.input_of(output, tap);
      while (next[tap] < shape.inputs && inputs[next[tap]] < wanted) ++next[tap];
      table.push_back(next[tap] < shape.inputs && inputs[next[tap]] == wanted ? next[tap] : -1);
    }
  }
  sort_rows();
}

HostMap::HostMap(const MapShape& sizes, std::vector<std::int32_t> neighbour_table)
    : shape(sizes), table(std::move(neighbour_table)) {
  sort_rows();
}

void HostMap::sort_rows() {
  const int taps = shape.window.taps();
  std::vector<std::pair<std::uint32_t, std::int32_t>> rows;
  for (std::int32_t output = 0; output < shape.outputs; ++output) {
    std::uint32_t mask = 0;
    for (int tap = 0; tap < taps; ++tap) mask |= (table[std::int64_t{output} * taps + tap] >= 0 ? 1U : 0U) << tap;
    rows.emplace_back(mask, output);
  }
  std::sort(rows.begin(), rows.end());
  order.assign(shape.rows(), -1);
  masks.assign(shape.rows() / voxel::group_rows, 0);
  shape.pairs = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    order[row] = rows[row].second;
    masks[row / voxel::group_rows] |= rows[row].first;
    shape.pairs += std::popcount(rows[row].first);
  }
  if (shape.outputs > 0) shape.count_tile_taps(masks);
}

}  // namespace foretune
