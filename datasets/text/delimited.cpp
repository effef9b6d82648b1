#include "datasets/text/delimited.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "datasets/text/csv_row.hpp"
#include "foretune/error.hpp"
#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_title_rows = 100;
constexpr std::string_view delimiters = ",;\t| ";

std::string_view trim_cell(std::string_view cell) {
  constexpr std::string_view no_break_space = "\u00A0";
  for (cell = trim(cell); cell.starts_with(no_break_space);) cell = trim(cell.substr(no_break_space.size()));
  while (cell.ends_with(no_break_space)) cell = trim(cell.substr(0, cell.size() - no_break_space.size()));
  return cell;
}

bool is_comment(std::string_view line) {
  return (line.starts_with('#') && !is_spreadsheet_error(line)) || line.starts_with("//");
}

// Empty, or a ruled line such as Markdown puts under a header.
bool is_blank(const std::vector<std::string>& cells) {
  return std::all_of(cells.begin(), cells.end(),
                     [](const std::string& cell) { return cell.find_first_not_of("-=:") == std::string::npos; });
}

bool is_whole(const Value& number) { return number.real() == std::floor(number.real()); }

}  // namespace

bool is_spreadsheet_error(std::string_view cell) {
  constexpr std::array errors = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return std::ranges::any_of(errors, [&](const char* error) { return cell.starts_with(error); });
}

std::string column_key(std::string_view name) {
  std::string key = lowercase(trim_cell(name));
  std::replace_if(
      key.begin(), key.end(), [](char c) { return c == ' ' || c == '-'; }, '_');
  return key;
}

DelimitedReader::DelimitedReader(std::string_view text, std::string origin, std::span<const std::string> expected)
    : text_(text), origin_(std::move(origin)) {
  if (text_.ends_with('\x1A')) text_.remove_suffix(1);  // DOS's end-of-file mark
  if (text_.find('\0') != std::string_view::npos)
    throw InputError(origin_ + ": not a text file; save the table as CSV");
  find_header(expected);
  find_decimal_mark();
}

bool DelimitedReader::read_row(Cursor& cursor, char delimiter, std::vector<std::string>& cells) const {
  if (cursor.position >= text_.size()) return false;
  std::string_view rest = text_.substr(cursor.position);
  cells.clear();
  const bool commented = is_comment(trim(rest.substr(0, rest.find('\n'))));
  if (commented) {  // quotes mean nothing in a comment, but it may be the header
    const std::string_view line = rest.substr(0, rest.find('\n'));
    for (const std::string_view part : split(trim(line.substr(0, 100 * max_columns)), delimiter))
      cells.emplace_back(part);
    rest.remove_prefix(line.size());
  } else if (!take_csv_row(rest, delimiter, max_columns, cells)) {
    throw InputError(fmt::format("{}:{}: a row may have at most {} cells", origin_, cursor.next_line, max_columns));
  }
  for (std::string& cell : cells) cell = std::string(trim_cell(cell));
  const std::string_view row = text_.substr(cursor.position, text_.size() - rest.size() + 1 - cursor.position);
  cursor = {cursor.position + row.size(), cursor.next_line,
            cursor.next_line + static_cast<std::size_t>(std::count(row.begin(), row.end(), '\n'))};
  return true;
}

void DelimitedReader::find_header(std::span<const std::string> expected) {
  std::vector<std::string> keys;
  for (const std::string& name : expected) keys.push_back(column_key(name));
  std::tuple<std::size_t, bool, std::size_t> best;
  for (const char delimiter : delimiters) {
    Cursor cursor;
    std::vector<std::string> cells;
    for (std::size_t row = 0; row < max_title_rows && read_row(cursor, delimiter, cells); ++row) {
      const bool commented = is_comment(cells.front());
      if (commented)
        cells.front() = trim(std::string_view(cells.front()).substr(cells.front().starts_with('#') ? 1 : 2));
      if (commented && delimiter == ' ') std::erase(cells, "");
      const auto matches =
          static_cast<std::size_t>(std::count_if(keys.begin(), keys.end(), [&](const std::string& key) {
            return std::any_of(cells.begin(), cells.end(),
                               [&](const std::string& cell) { return column_key(cell) == key; });
          }));
      // Among equals, a title or a comment loses to a row of more cells, but prose does not win by its spaces.
      const auto named = static_cast<std::size_t>(
          std::count_if(cells.begin(), cells.end(), [](const std::string& cell) { return !cell.empty(); }));
      const std::tuple score(matches, !commented && named > 0, delimiter == ' ' ? 0 : named);
      if (score <= best) continue;
      best = score;
      header_ = cells;
      delimiter_ = delimiter;
      cursor_ = cursor;
    }
  }
  if (header_.empty()) throw InputError(origin_ + ": the file is empty");
}

void DelimitedReader::find_decimal_mark() {
  std::size_t points = 0;
  std::size_t commas = 0;
  std::vector<std::string> cells;
  for (Cursor cursor = cursor_; read_row(cursor, delimiter_, cells) && points + commas < 1000;) {
    if (is_comment(cells.front())) continue;
    for (const std::string& cell : cells) {
      if (cell.find_first_of(".,") == std::string::npos) continue;
      const bool as_point = read_number(cell, '.').has_value();
      if (as_point != read_number(cell, ',').has_value()) ++(as_point ? points : commas);
    }
  }
  if ((points == 0) != (commas == 0)) decimal_mark_ = points > 0 ? '.' : ',';
}

std::optional<std::size_t> DelimitedReader::find_column(std::string_view name) const {
  for (const bool exact : {true, false}) {
    const auto matches = [&](const std::string& cell) {
      return exact ? cell == name : column_key(cell) == column_key(name);
    };
    const auto count = std::count_if(header_.begin(), header_.end(), matches);
    if (count > 1) throw InputError(fmt::format("{}: {} columns are named {}", origin_, count, quote(name)));
    if (count == 1)
      return static_cast<std::size_t>(std::find_if(header_.begin(), header_.end(), matches) - header_.begin());
  }
  return std::nullopt;
}

std::size_t DelimitedReader::column(std::string_view name) const {
  if (const auto index = find_column(name)) return *index;
  throw InputError(fmt::format("{}: {}", origin_, unknown_name("column", name, header_)));
}

bool DelimitedReader::next() {
  while (read_row(cursor_, delimiter_, cells_)) {
    if (is_blank(cells_) || is_comment(cells_.front()) || cells_ == header_) continue;
    while (cells_.size() > header_.size() && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() > header_.size()) {
      throw InputError(
          fmt::format("{}: the row has {} cells, but the header has {}", place(), cells_.size(), header_.size()));
    }
    return true;
  }
  return false;
}

Value DelimitedReader::value(std::size_t column, std::optional<Kind> expected) const {
  const std::string_view text = cell(column);
  if (expected == Kind::word) return std::string(text);
  const auto as_point = read_number(text, '.');
  const auto as_comma = text.find_first_of(".,") == std::string_view::npos ? as_point : read_number(text, ',');
  if (!as_point || !as_comma || as_point == as_comma)
    return as_point ? *as_point : as_comma.value_or(std::string(text));
  if (decimal_mark_ != 0) return decimal_mark_ == '.' ? *as_point : *as_comma;
  if (expected == Kind::integer && is_whole(*as_point) != is_whole(*as_comma))
    return is_whole(*as_point) ? *as_point : *as_comma;
  // Where commas separate cells they are not decimal marks, and a point in a tab-separated file seldom groups digits.
  if (delimiter_ == ',' || (delimiter_ != ';' && text.find('.') != std::string_view::npos)) return *as_point;
  throw InputError(
      fmt::format("{}: {} in the column {} could be {} or {}; write it without a thousands separator, or with other "
                  "than three decimals",
                  place(), quote(text), quote(header_[column]), as_point->text(), as_comma->text()));
}

std::string DelimitedReader::place() const { return fmt::format("{}:{}", origin_, cursor_.line); }

}  // namespace foretune
