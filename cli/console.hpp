// Results go to standard output; progress and warnings go to standard error.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "predictor/base/document.hpp"

namespace foretune {

void print_json(const Document& document);
/// In aligned columns: the first `text_columns` to the left, and the rest to the right.
void print_table(const std::vector<std::vector<std::string>>& rows, std::size_t text_columns = 1);
void note(const std::string& message);

/// From "90", "90s", "5m", "1.5h", "200ms" or "1m30s". Throws InputError, naming `option`.
std::chrono::milliseconds parse_duration(std::string_view text, std::string_view option);
std::string duration_text(double seconds);

/// Redraws one line on a terminal. Elsewhere it prints a line now and then.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// The time left follows from the rate so far.
  void update(double fraction, const std::string& detail);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_shown_ = start_;
};

}  // namespace foretune
