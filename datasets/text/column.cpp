#include "datasets/text/column.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

bool is_one_of(std::string_view cell, std::initializer_list<std::string_view> words) {
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return cell.size() < 16 && std::ranges::count(words, lowercase(cell)) > 0;
}

}  // namespace

bool is_spreadsheet_error(std::string_view cell) {
  constexpr std::array errors = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return cell.starts_with('#') && std::ranges::any_of(errors, [&](const char* each) { return cell.starts_with(each); });
}

bool is_total(std::string_view cell) { return is_one_of(cell, {"total", "totals", "subtotal", "grand total"}); }

bool is_summary(std::string_view cell) {
  return is_total(cell) || is_one_of(cell, {"sum", "average", "avg", "mean", "median", "geomean", "overall"});
}

bool ColumnSurvey::add_list(std::string_view cell) {
  const std::size_t at = cell.find_first_of(", _");
  if (at == std::string_view::npos) return false;
  bool are_powers = true;
  for (const std::string_view part : split(cell, cell[at])) {
    const auto number = parse_integer(part);
    if (!number || part.front() < '1') return false;
    are_powers = are_powers && std::has_single_bit(static_cast<std::uint64_t>(*number));
  }
  lists_are_powers_of_two = lists_are_powers_of_two && are_powers;
  lists_end_in_five = lists_end_in_five && cell.ends_with('5');
  list_separators.insert(cell[at]);
  return true;
}

void ColumnSurvey::add(std::string_view cell) {
  if (!cell.empty() && examples.size() < max_examples && !examples.contains(cell)) examples.emplace(cell);
  if (const auto integer = parse_integer(cell)) {
    ++integers;
    largest = std::max(largest, *integer);
    is_zero_padded = is_zero_padded || (cell.size() > 1 && cell.front() == '0');
    return;
  }
  const bool as_point = read_number(cell, '.').has_value();
  const bool as_comma = read_number(cell, ',').has_value();
  if (as_point || as_comma) {
    needs_point = needs_point || !as_comma;
    needs_comma = needs_comma || !as_point;
    ++(add_list(cell) ? lists : others);
  } else if (is_summary(cell)) {
    ++summaries;
    ++gaps;
  } else {
    ++(is_one_of(cell, {"", "-", "?", "na", "n/a", "nan", "null"}) || is_spreadsheet_error(cell) ? gaps : words);
  }
}

bool ColumnSurvey::holds_lists(bool is_parameter, char delimiter) const {
  if (lists == 0 || others > 0) return false;
  if (list_separators.size() > 1) return true;
  // Where commas separate cells, they are seldom decimal marks too.
  if (needs_comma) return lists_are_powers_of_two || (delimiter == ',' && !lists_end_in_five);
  return is_parameter ? lists_are_powers_of_two || integers == 0 : lists_are_powers_of_two && integers == 0;
}

bool ColumnSurvey::holds_numbers(bool is_parameter, char delimiter) const {
  if (holds_lists(is_parameter, delimiter)) return false;
  return is_parameter ? words == 0 && !is_zero_padded : numbers() > gaps && numbers() >= 4 * words;
}

}  // namespace foretune
