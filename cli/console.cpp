#include "cli/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>

#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "tuner/flags.hpp"

namespace foretune {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bar_width = 24;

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

// The time left follows from the rate since the step began.
void show(const Progress& progress) {
  using Clock = std::chrono::steady_clock;
  static std::map<std::string, Clock::time_point> starts;
  static Clock::time_point last_shown = Clock::now();
  const auto now = Clock::now();
  const std::chrono::duration<double> spent = now - starts.try_emplace(progress.step, now).first->second;
  if (progress.fraction >= 1) {
    starts.erase(progress.step);
    std::fputs(erase_line(), stderr);
  } else if (now - last_shown >= (is_terminal() ? 100ms : 15s) && progress.fraction > 0) {
    last_shown = now;
    const auto filled = static_cast<std::size_t>(progress.fraction * bar_width);
    fmt::print(stderr, "{}{} [{}{}] {}, {} left{}", erase_line(), progress.step, std::string(filled, '#'),
               std::string(bar_width - filled, '.'), progress.detail,
               tuner::duration_text(spent.count() * (1 - progress.fraction) / progress.fraction),
               is_terminal() ? "" : "\n");
  }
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

const Monitor& console() {
  static const Monitor monitor{show, note};
  return monitor;
}

int exit_status_of(const std::function<int()>& run) {
  try {
    const int status = run();
    if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%serror: %s\n", erase_line(), error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace foretune
