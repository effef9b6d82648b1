#include "kernels/sparse_conv3d/scenes.hpp"

#include <algorithm>

#include "predictor/base/random.hpp"

namespace foretune {
namespace {

using Point = std::array<double, 3>;

struct Box {
  Point low, high;

  // How far a ray from the origin goes to the box's surface, from within or without. Infinite if it misses.
  double distance(const Point& direction) const {
    double enters = -HUGE_VAL;
    double leaves = HUGE_VAL;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const double a = low[axis] / direction[axis];
      const double b = high[axis] / direction[axis];
      enters = std::max(enters, std::min(a, b));
      leaves = std::min(leaves, std::max(a, b));
    }
    return enters > leaves || leaves < 0 ? HUGE_VAL : enters > 0 ? enters : leaves;
  }
};

std::vector<Box> furnish(double reach, double height, Random& random) {
  constexpr double floor = -1.6;
  const auto side = [&] { return reach * random.uniform(0.4, 1); };
  std::vector<Box> boxes = {{{-side(), -side(), floor}, {side(), side(), floor + height}}};
  for (std::int64_t left = random.between(4, 14); left > 0; --left) {
    const double angle = random.uniform(0, 2 * std::numbers::pi);
    const double distance = reach * random.uniform(0.2, 0.8);
    const Point corner = {distance * std::cos(angle), distance * std::sin(angle), floor};
    boxes.push_back(
        {corner, {corner[0] + side() / 8, corner[1] + side() / 8, floor + height * random.uniform(0.15, 0.8)}});
  }
  return boxes;
}

}  // namespace

Scene made_up_scene(std::int64_t number) {
  Random random(static_cast<std::uint64_t>(number));
  const bool is_room = random.chance(0.5);
  const double reach = is_room ? random.uniform(3, 12) : random.uniform(20, 70);
  const std::vector<Box> boxes = furnish(reach, is_room ? 3 : 9, random);
  const auto count = static_cast<std::int64_t>(random.log_uniform(random.chance(0.2) ? 2000 : 25'000, 300'000));
  const std::int64_t rings = is_room ? std::llround(std::sqrt(count) / 1.5) : random.pick({16, 32, 64, 64, 128});
  const double lowest = is_room ? -1.1 : -0.45;
  const double highest = is_room ? 1.3 : random.uniform(0.05, 0.3);
  const double turn = random.uniform(0, 1.5);
  const double noise = random.log_uniform(0.002, 0.03);

  Scene scene{{},
              static_cast<float>(is_room ? random.log_uniform(0.015, 0.25) : random.log_uniform(0.04, 0.8)),
              random.chance(0.7) ? voxel::Window{3, 1}
                                 : random.pick<voxel::Window>({{3, 2}, {3, 2}, {3, 2}, {2, 2}, {2, 2}, {1, 1}})};
  for (std::int64_t i = 0; i < count; ++i) {
    const double up = std::lerp(lowest, highest, (static_cast<double>(i % rings) + 0.37) / static_cast<double>(rings));
    const double around = 2 * std::numbers::pi * (static_cast<double>(i) + 0.5) / static_cast<double>(count);
    const Point direction = {std::cos(up) * std::cos(around), std::cos(up) * std::sin(around), std::sin(up)};
    double distance = HUGE_VAL;
    for (const Box& box : boxes) distance = std::min(distance, box.distance(direction));
    distance += noise * random.uniform(-1.7, 1.7);
    // Walls do not follow the grid.
    scene.cloud.points.push_back({static_cast<float>(distance * std::cos(up) * std::cos(around + turn)),
                                  static_cast<float>(distance * std::cos(up) * std::sin(around + turn)),
                                  static_cast<float>(distance * direction[2])});
  }
  return scene;
}

}  // namespace foretune
