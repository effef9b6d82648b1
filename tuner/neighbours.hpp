#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace foretune::tuner {

/// A k-d tree, which visits points in the order of their distance without measuring them all.
class Neighbours {
 public:
  using Point = std::vector<float>;

  explicit Neighbours(std::vector<Point> points = {});

  const Point& operator[](std::size_t index) const { return points_[index]; }
  /// Calls `visit` with the position of each point, by rising `distance` and then by position, until it returns true.
  /// A distance must be at least the sum of the squared differences from `from`.
  void search(const Point& from, const std::function<float(std::size_t)>& distance,
              const std::function<bool(std::size_t)>& visit) const;

 private:
  struct Box {
    Point min, max;
    /// A range of `order_`.
    std::size_t begin, end;
    /// Positions in `boxes_`, or 0 in a leaf.
    std::size_t left = 0, right = 0;
  };

  std::size_t build(std::size_t begin, std::size_t end);

  std::vector<Point> points_;
  std::vector<std::size_t> order_;
  std::vector<Box> boxes_;
};

}  // namespace foretune::tuner
