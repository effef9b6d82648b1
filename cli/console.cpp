#include "cli/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>

#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bar_width = 24;
constexpr double max_duration_ms = 1e12;

bool is_terminal() { return ::isatty(STDERR_FILENO) != 0; }
const char* erase_line() { return is_terminal() ? "\r\x1B[K" : ""; }

// Names come from people's files, and must not be able to steer a terminal.
std::string printable(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  return text;
}

std::size_t width_of(const std::string& text) {
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

void print_json(const Document& document) { fmt::print("{}\n", to_json(document)); }

void print_table(const std::vector<std::vector<std::string>>& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += (i == 0 ? "" : "  ") + (i < text_columns ? row[i] + padding : padding + row[i]);
    }
    fmt::print("{}\n", printable(line.substr(0, line.find_last_not_of(' ') + 1)));
  }
}

void note(const std::string& message) { fmt::print(stderr, "{}note: {}\n", erase_line(), printable(message)); }

std::chrono::milliseconds parse_duration(std::string_view text, std::string_view option) {
  static const std::map<std::string, double> unit_ms = {{"ms", 1},  {"", 1e3},    {"s", 1e3},
                                                        {"m", 6e4}, {"min", 6e4}, {"h", 3.6e6}};
  constexpr std::string_view digits = "0123456789.";
  double total_ms = 0;
  for (std::string_view rest = trim(text); !rest.empty();) {
    const std::size_t unit_start = std::min(rest.find_first_not_of(digits), rest.size());
    const std::size_t end = std::min(rest.find_first_of(digits, unit_start), rest.size());
    const auto number = parse_real(rest.substr(0, unit_start));
    const auto unit = unit_ms.find(lowercase(trim(rest.substr(unit_start, end - unit_start))));
    total_ms = number && unit != unit_ms.end() ? total_ms + *number * unit->second : std::nan("");
    rest.remove_prefix(end);
  }
  if (!(total_ms >= 1 && total_ms < max_duration_ms))
    throw InputError(fmt::format("{} is {}; give a time such as 90s, 5m or 1h", option, quote(text)));
  return std::chrono::milliseconds(std::llround(total_ms));
}

std::string duration_text(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (whole < 120) return fmt::format("{} s", whole);
  return whole < 3600 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                      : fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

ProgressBar::ProgressBar(std::string label) : label_(std::move(label)) {}

ProgressBar::~ProgressBar() { std::fputs(erase_line(), stderr); }

void ProgressBar::update(double fraction, const std::string& detail) {
  const auto now = Clock::now();
  if (now - last_shown_ < (is_terminal() ? 100ms : 15s) || fraction <= 0) return;
  last_shown_ = now;
  fraction = std::min(fraction, 1.0);
  const auto filled = static_cast<std::size_t>(fraction * bar_width);
  const double left = std::chrono::duration<double>(now - start_).count() * (1 - fraction) / fraction;
  fmt::print(stderr, "{}{} [{}{}] {}, {} left{}", erase_line(), label_, std::string(filled, '#'),
             std::string(bar_width - filled, '.'), detail, duration_text(left), is_terminal() ? "" : "\n");
}

}  // namespace foretune
