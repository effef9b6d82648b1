#include "tuner/neighbours.hpp"

#include "predictor/base/random.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

TEST_CASE("neighbours come in the order of a full sort, and the nearest is found without measuring them all") {
  Random random(3);
  std::vector<tuner::Neighbours::Point> points(3000);
  for (auto& point : points)
    point = {static_cast<float>(random.between(0, 40)), static_cast<float>(random.between(0, 40))};
  const tuner::Neighbours tree(points);
  std::size_t measured = 0;
  const auto distance = [&](std::size_t i) {
    ++measured;
    return (points[i][0] - 7) * (points[i][0] - 7) + (points[i][1] - 9) * (points[i][1] - 9) + (i % 3 == 0 ? 4.0F : 0);
  };
  tree.search({7, 9}, distance, [](std::size_t) { return true; });
  CHECK(measured < 100);
  std::vector<std::pair<float, std::size_t>> visited;
  tree.search({7, 9}, distance, [&](std::size_t i) { return visited.emplace_back(distance(i), i).first < 0; });
  CHECK(visited.size() == points.size());
  CHECK(std::ranges::is_sorted(visited));
}

}  // namespace foretune::testing
