#include "kernels/sparse_conv3d/host_map.hpp"

#include <algorithm>
#include <bit>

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
  voxel::MapCounts counts{};
  for (std::size_t row = 0; row < rows.size(); ++row) {
    order[row] = rows[row].second;
    masks[row / voxel::group_rows] |= rows[row].first;
    counts.pairs += std::popcount(rows[row].first);
  }
  for (std::size_t i = 0; i < masks.size(); i += 4)
    counts.tile_taps += std::popcount(masks[i] | masks[i + 1] | masks[i + 2] | masks[i + 3]);
  if (shape.outputs > 0) shape.take(counts);
}

HostMap HostMap::transposed() const {
  const int taps = shape.window.taps();
  std::vector<std::int32_t> reversed(shape.inputs * taps, -1);
  for (std::int64_t i = 0; i < std::ssize(table); ++i) {
    if (table[i] >= 0) reversed[std::int64_t{table[i]} * taps + i % taps] = static_cast<std::int32_t>(i / taps);
  }
  return {{shape.window, shape.outputs, shape.inputs}, std::move(reversed)};
}

void HostMap::for_each_pair(const std::function<void(const Pair&)>& visit) const {
  const int taps = shape.window.taps();
  std::int64_t slot = 0;
  for (int tap = 0; tap < taps; ++tap, slot = MapShape::padded(slot, voxel::slot_padding)) {
    for (std::int32_t row = 0; row < shape.outputs; ++row) {
      if (const std::int32_t input = table[std::int64_t{order[row]} * taps + tap]; input >= 0)
        visit({tap, row, input, static_cast<std::int32_t>(slot++)});
    }
  }
}

}  // namespace foretune
