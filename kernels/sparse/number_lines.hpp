// Lines of numbers as people save them: separated by spaces, tabs, commas or semicolons, perhaps quoted, perhaps with
// decimal commas. Blank lines, and those that start with % or #, are passed over.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

class NumberLines {
 public:
  /// The text is UTF-8, and must outlive this.
  NumberLines(std::string_view text, std::string origin) : rest_(text), origin_(std::move(origin)) {}

  /// Moves to the next line that holds anything.
  bool next();
  /// The same, but also passes over a title or a header: lines that do not start with a number.
  bool first();

  std::size_t size() const { return cells_.size(); }
  /// Both throw InputError, naming the line and `what` was expected. An integer may be written 64.0.
  double real(std::size_t cell, std::string_view what) const;
  std::int64_t integer(std::size_t cell, std::string_view what, std::int64_t min, std::int64_t max) const;

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  void split_line(std::string_view line);
  std::optional<double> number(std::size_t cell) const;

  std::string_view rest_;
  std::string origin_;
  std::size_t line_ = 0;
  std::vector<std::string_view> cells_;
};

}  // namespace foretune
