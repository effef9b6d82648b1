#include "tuner/report/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace foretune::tuner {
namespace {

// Okabe and Ito's colours, which stay apart for colour-blind readers.
constexpr std::array<const char*, chart_colours> colours = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                            "#d55e00", "#56b4e9", "#777777"};
constexpr double left = 56, right = 545, top = 46, bottom = 290;

double fraction_along(const Axis& axis, double value) {
  if (axis.max <= axis.min) return 0.5;
  if (!axis.is_logarithmic) return (value - axis.min) / (axis.max - axis.min);
  return std::log(value / axis.min) / std::log(axis.max / axis.min);
}

std::vector<double> ticks_of(const Axis& axis) {
  if (axis.max <= axis.min) return {axis.min};
  std::vector<double> ticks;
  const double span = axis.is_logarithmic ? std::log10(axis.max / axis.min) : axis.max - axis.min;
  const double unit = std::pow(10, std::floor(std::log10(span / 2.5)));
  const double step = axis.is_logarithmic ? std::ceil(span / 6)
                                          : unit * (span / unit > 14  ? 5
                                                    : span / unit > 7 ? 2
                                                                      : 1);
  const double first = std::ceil((axis.is_logarithmic ? std::log10(axis.min) : axis.min) / step - 1e-9);
  for (int i = 0; i < 16; ++i) {
    const double tick = axis.is_logarithmic ? std::pow(10, (first + i) * step) : (first + i) * step;
    if (fraction_along(axis, tick) < 1.001) ticks.push_back(tick);
  }
  return ticks;
}

std::string tick_text(double tick) {
  const int thousands = std::abs(tick) < 1e4 ? 0 : std::min(static_cast<int>(std::log10(std::abs(tick)) / 3 + 1e-9), 4);
  return fmt::format("{:.4g}{}", tick / std::pow(1000, thousands), std::array{"", "k", "M", "G", "T"}[thousands]);
}

std::string label_at(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, escaped(text));
}

}  // namespace

Html chart(const Axis& x, const Axis& y, const std::vector<ChartSeries>& series, Drawing drawing) {
  const auto across = [&](double value) { return std::lerp(left, right, fraction_along(x, value)); };
  const auto down = [&](double value) { return std::lerp(bottom, top, fraction_along(y, value)); };
  std::string svg = R"(<svg viewBox="0 0 560 332" role="img">)";
  for (const double tick : ticks_of(x)) {
    svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e2e6ec"/>)", across(tick), top, bottom) +
           label_at(across(tick), bottom + 17, "middle", tick_text(tick));
  }
  for (const double tick : ticks_of(y)) {
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#e2e6ec"/>)", left, down(tick), right) +
           label_at(left - 7, down(tick) + 4, "end", tick_text(tick));
  }
  svg += label_at((left + right) / 2, bottom + 36, "middle", x.label) + label_at(0, top - 11, "start", y.label);
  double legend = 6;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const char* colour = colours[i % colours.size()];
    svg += fmt::format(R"(<circle cx="{:.1f}" cy="10" r="5" fill="{}"/>)", legend, colour) +
           label_at(legend + 9, 14, "start", series[i].name);
    legend += 28 + 6.4 * static_cast<double>(series[i].name.size());
    std::string line;
    for (const ChartPoint& point : series[i].points) {
      if (drawing == Drawing::lines) {
        line += fmt::format("{:.1f},{:.1f} ", across(point.x), down(point.y));
      } else {
        svg +=
            fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}" opacity=".65"><title>{}</title></circle>)",
                        across(point.x), down(point.y), colour, escaped(point.detail));
      }
    }
    if (!line.empty())
      svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2.2"/>)", line, colour);
  }
  return {svg + "</svg>\n"};
}

Html bar_chart(const std::vector<Bar>& bars) {
  constexpr double start = 130, room = 250, pitch = 22;
  double longest = 1e-9;
  for (const Bar& bar : bars) longest = std::max(longest, bar.length);
  std::string svg = fmt::format(R"(<svg viewBox="0 0 560 {}" role="img">)", pitch * static_cast<double>(bars.size()));
  double y = 0;
  for (const Bar& bar : bars) {
    const double width = room * bar.length / longest;
    svg +=
        label_at(start - 8, y + 15, "end", bar.label) + label_at(start + width + 8, y + 15, "start", bar.caption) +
        fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="15" fill="{}"/>)", start, y + 3, width, colours[0]);
    y += pitch;
  }
  return {svg + "</svg>\n"};
}

}  // namespace foretune::tuner
