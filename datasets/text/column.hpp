// What the cells of one column say about its type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace foretune {

/// Whether the cell starts with what a spreadsheet writes for a failed formula, such as #DIV/0!.
bool is_spreadsheet_error(std::string_view cell);
/// "Total" and the like.
bool is_total(std::string_view cell);
/// A total, or "Average" and the like.
bool is_summary(std::string_view cell);

struct ColumnSurvey {
  static constexpr std::size_t max_examples = 64;

  void add(std::string_view cell);

  std::size_t numbers() const { return integers + lists + others; }
  /// '.' or ',' if the cells that can be read in only one way agree on it, and else 0.
  char decimal_mark() const { return needs_point == needs_comma ? '\0' : needs_point ? '.' : ','; }
  /// Whether cells such as "128,128" are lists, although each could be a number.
  bool holds_lists(bool is_parameter, char delimiter) const;
  /// A field stays a number if a few of its cells are gaps or mistakes. A parameter does not.
  bool holds_numbers(bool is_parameter, char delimiter) const;

  std::size_t integers = 0;
  /// Numbers that are also lists of positive integers.
  std::size_t lists = 0;
  std::size_t others = 0;
  /// Empty cells, "n/a" and the like, and summaries.
  std::size_t gaps = 0;
  std::size_t summaries = 0;
  std::size_t words = 0;
  /// The first distinct cells that are not empty.
  std::set<std::string, std::less<>> examples;

  /// Of the integers.
  std::int64_t largest = 0;
  bool needs_point = false;
  bool needs_comma = false;
  bool is_zero_padded = false;
  bool lists_are_powers_of_two = true;
  bool lists_end_in_five = true;
  std::set<char> list_separators;

 private:
  bool add_list(std::string_view cell);
};

}  // namespace foretune
