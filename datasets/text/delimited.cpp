#include "datasets/text/delimited.hpp"

#include <fmt/core.h>

#include <algorithm>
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

// Empty, or what Markdown puts under a header or around a table.
bool is_blank(const std::vector<std::string>& cells) {
  return std::all_of(cells.begin(), cells.end(),
                     [](const std::string& cell) { return cell.find_first_not_of("-=:`") == std::string::npos; });
}

bool is_whole(const Value& number) { return number.real() == std::floor(number.real()); }

}  // namespace

std::string column_key(std::string_view name) {
  std::string key = lowercase(trim_cell(name));
  std::replace_if(
      key.begin(), key.end(), [](char c) { return c == ' ' || c == '-'; }, '_');
  return key;
}

DelimitedReader::DelimitedReader(std::string_view text, std::string origin, std::span<const std::string> expected,
                                 std::size_t start)
    : text_(text), origin_(std::move(origin)) {
  if (text_.ends_with('\x1A')) text_.remove_suffix(1);  // DOS's end-of-file mark
  if (text_.find('\0') != std::string_view::npos)
    throw InputError(origin_ + ": not a text file; save the table as CSV");
  find_header({start, 0, 1 + static_cast<std::size_t>(std::ranges::count(text_.substr(0, start), '\n'))}, expected);
  survey_columns();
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
            cursor.next_line + static_cast<std::size_t>(std::count(row.begin(), row.end(), '\n')), commented};
  return true;
}

void DelimitedReader::find_header(Cursor start, std::span<const std::string> expected) {
  std::vector<std::string> keys;
  for (const std::string& name : expected) keys.push_back(column_key(name));
  std::tuple<std::size_t, bool, std::size_t> best;
  for (const char delimiter : delimiters) {
    Cursor cursor = start;
    std::vector<std::string> cells;
    for (std::size_t row = 0; row < max_title_rows && read_row(cursor, delimiter, cells); ++row) {
      const bool commented = cursor.is_comment;
      if (commented)
        cells.front() = std::string(trim_cell(cells.front().erase(0, cells.front().starts_with('#') ? 1 : 2)));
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
      first_ = cursor;
    }
  }
  if (header_.empty()) throw InputError(origin_ + ": the file is empty");
}

bool DelimitedReader::holds_data() const { return !cursor_.is_comment && !is_blank(cells_) && cells_ != header_; }

void DelimitedReader::check_row() {
  const auto refuse = [&](const std::string& cause) { throw InputError(concat(place(), ": ", cause)); };
  for (const std::string& cell : cells_) {
    const auto lines = static_cast<std::size_t>(std::ranges::count(cell, '\n'));
    if (lines > 0 && delimiter_ != ' ' && header_.size() > 1 &&
        static_cast<std::size_t>(std::ranges::count(cell, delimiter_)) >= header_.size() - 1)
      refuse(fmt::format("a stray quote makes one cell of {} lines; close it or remove it", lines + 1));
  }
  while (cells_.size() > header_.size() && cells_.back().empty()) cells_.pop_back();
  if (cells_.size() > header_.size())
    refuse(fmt::format("the row has {} cells, but the header has {}", cells_.size(), header_.size()));
  if (cells_.size() == header_.size() && !parse_real(cells_.front()) && std::ranges::is_permutation(cells_, header_))
    refuse("a second header has the columns in another order; give each table a file of its own");
}

void DelimitedReader::survey_columns() {
  columns_.resize(header_.size());
  for (rewind(); read_row(cursor_, delimiter_, cells_);) {
    if (cursor_.is_comment && cells_.size() == header_.size() && cells_.size() > 1 &&
        std::ranges::any_of(cells_, [](const std::string& cell) { return parse_real(cell).has_value(); }))
      commented_rows_.push_back(place());
    if (!holds_data()) continue;
    check_row();
    last_line_ = cursor_.line;
    for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].add(cell(i));
  }
  rewind();
  for (const ColumnSurvey& each : columns_) {
    if (each.decimal_mark() != 0 && each.others > 0) marks_ += each.decimal_mark();
  }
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
    if (holds_data()) return true;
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
  // What is left has one mark and three digits after it, as 2.912 and 4,096 have.
  const ColumnSurvey& own = columns_[column];
  if (own.decimal_mark() != 0) return own.decimal_mark() == '.' ? *as_point : *as_comma;
  if (expected == Kind::integer && is_whole(*as_point) != is_whole(*as_comma))
    return is_whole(*as_point) ? *as_point : *as_comma;
  const bool has_point = text.find('.') != std::string_view::npos;
  if (has_point && delimiter_ != ';') return *as_point;
  // The dialect allows only one reading. Other columns never change it, and only say whether to ask first.
  const bool has_decimal_commas = marks_.find(',') != std::string::npos;
  const bool has_decimal_points = marks_.find('.') != std::string::npos;
  const bool may_be_thousands = expected || has_decimal_points || (own.largest >= 100 && own.largest < 1000);
  if (delimiter_ == ',' && !has_decimal_commas && may_be_thousands) return *as_point;
  if (delimiter_ != ',' && has_decimal_points == has_point && has_decimal_commas != has_point)
    return has_point ? *as_point : *as_comma;
  throw InputError(
      fmt::format("{}: {} in the column {} could be {} or {}; write it without a thousands separator, or with other "
                  "than three decimals",
                  place(), quote(text), quote(header_[column]), as_point->text(), as_comma->text()));
}

std::string DelimitedReader::place() const { return fmt::format("{}:{}", origin_, cursor_.line); }

}  // namespace foretune
