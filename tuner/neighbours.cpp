#include "tuner/neighbours.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>

namespace foretune::tuner {

Neighbours::Neighbours(std::vector<Point> points) : points_(std::move(points)), order_(points_.size()) {
  std::iota(order_.begin(), order_.end(), std::size_t{0});
  if (!points_.empty()) build(0, points_.size());
}

std::size_t Neighbours::build(std::size_t begin, std::size_t end) {
  constexpr std::size_t leaf_points = 16;
  Box box{points_[order_[begin]], points_[order_[begin]], begin, end};
  std::size_t widest = 0;
  for (std::size_t axis = 0; axis < box.min.size(); ++axis) {
    for (std::size_t i = begin; i < end; ++i) {
      box.min[axis] = std::min(box.min[axis], points_[order_[i]][axis]);
      box.max[axis] = std::max(box.max[axis], points_[order_[i]][axis]);
    }
    if (box.max[axis] - box.min[axis] > box.max[widest] - box.min[widest]) widest = axis;
  }
  const std::size_t index = boxes_.size();
  boxes_.push_back(box);
  if (end - begin <= leaf_points || box.min == box.max) return index;
  const std::size_t middle = (begin + end) / 2;
  std::ranges::nth_element(order_.data() + begin, order_.data() + middle, order_.data() + end, {},
                           [&](std::size_t point) { return points_[point][widest]; });
  const std::size_t left = build(begin, middle);
  const std::size_t right = build(middle, end);
  boxes_[index].left = left;
  boxes_[index].right = right;
  return index;
}

void Neighbours::search(const Point& from, const std::function<float(std::size_t)>& distance,
                        const std::function<bool(std::size_t)>& visit) const {
  // At equal distance a box comes before a point, for it may hold a point of a lower position.
  using Entry = std::tuple<float, bool, std::size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  const auto add_box = [&](std::size_t index) {
    float bound = 0;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      const float gap = from[axis] - std::clamp(from[axis], boxes_[index].min[axis], boxes_[index].max[axis]);
      bound += gap * gap;
    }
    queue.emplace(bound, false, index);
  };
  if (!boxes_.empty()) add_box(0);
  while (!queue.empty()) {
    const auto [reach, is_point, index] = queue.top();
    queue.pop();
    if (is_point) {
      if (visit(index)) return;
    } else if (const Box& box = boxes_[index]; box.left != 0) {
      add_box(box.left);
      add_box(box.right);
    } else {
      for (std::size_t i = box.begin; i < box.end; ++i) queue.emplace(distance(order_[i]), true, order_[i]);
    }
  }
}

}  // namespace foretune::tuner
