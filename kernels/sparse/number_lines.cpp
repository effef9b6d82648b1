#include "kernels/sparse/number_lines.hpp"

#include <algorithm>
#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

void NumberLines::split_line(std::string_view line) {
  for (const bool commas_separate : {false, true}) {
    cells_.clear();
    bool is_quoted = false;
    std::size_t start = 0;
    for (std::size_t i = 0; i <= line.size(); ++i) {
      const char c = i < line.size() ? line[i] : ' ';
      is_quoted = is_quoted != (c == '"');
      if (c != ' ' && c != '\t' && c != ';' && c != '"' && c != '\r' && (c != ',' || !commas_separate || is_quoted))
        continue;
      if (i > start) cells_.push_back(line.substr(start, i - start));
      start = i + 1;
    }
    // A comma is a decimal mark only between digits, in a line that something else separates.
    const bool separates = std::any_of(cells_.begin(), cells_.end(), [&](std::string_view cell) {
      const auto commas = std::count(cell.begin(), cell.end(), ',');
      return commas > 1 || (commas == 1 && (cells_.size() == 1 || cell.front() == ',' || cell.back() == ','));
    });
    if (!separates) return;
  }
}

bool NumberLines::next() {
  while (!rest_.empty()) {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++line_;
    split_line(line.substr(0, std::min(line.find('%'), line.find('#'))));
    if (!cells_.empty()) return true;
  }
  cells_.clear();
  return false;
}

bool NumberLines::first() {
  constexpr int max_title_lines = 20;
  for (int i = 0; next(); ++i) {
    const bool is_spoilt_entry = size() == 3 && number(1) && number(2);
    if (number(0) || is_spoilt_entry || i == max_title_lines) return true;
  }
  return false;
}

std::optional<double> NumberLines::number(std::size_t cell) const {
  if (const auto plain = parse_real(cells_[cell])) return plain;
  std::string text(cells_[cell]);
  std::replace(text.begin(), text.end(), 'D', 'e');  // Fortran's exponent
  const auto value = read_number(text, text.find(',') == std::string::npos ? '.' : ',');
  return value ? std::optional(value->real()) : std::nullopt;
}

double NumberLines::real(std::size_t cell, std::string_view what) const {
  if (cell >= size()) fail(concat(what, " is missing"));
  const auto value = number(cell);
  if (!value) fail(concat(what, " is ", quote(cells_[cell]), ", which is not a number"));
  return *value;
}

std::int64_t NumberLines::integer(std::size_t cell, std::string_view what, std::int64_t min, std::int64_t max) const {
  const double value = real(cell, what);
  if (value != std::floor(value) || value < static_cast<double>(min) || value > static_cast<double>(max))
    fail(concat(what, " is ", quote(cells_[cell]), "; it must be a whole number from ", min, " to ", with_commas(max)));
  return static_cast<std::int64_t>(value);
}

void NumberLines::fail(std::string_view cause) const { throw InputError(concat(origin_, ':', line_, ": ", cause)); }

}  // namespace foretune
