// Charts, as inline SVG.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tuner/report/html.hpp"

namespace foretune::tuner {

struct Axis {
  std::string label;
  double min, max;
  bool is_logarithmic = false;
};

struct ChartPoint {
  double x, y;
  /// Shown when the pointer is over it.
  std::string detail = {};
};

struct ChartSeries {
  std::string name;
  std::vector<ChartPoint> points;
};

enum class Drawing : std::uint8_t { lines, dots };

/// Up to `chart_colours` series can be told apart.
inline constexpr std::size_t chart_colours = 7;
Html chart(const Axis& x, const Axis& y, const std::vector<ChartSeries>& series, Drawing drawing);

struct Bar {
  std::string label;
  double length;
  std::string caption;
};
Html bar_chart(const std::vector<Bar>& bars);

}  // namespace foretune::tuner
