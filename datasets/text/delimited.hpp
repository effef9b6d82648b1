// Tables as people save them: separated by commas, semicolons, tabs, bars or spaces, perhaps quoted, perhaps with
// comments, blank rows and a title above the header.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "foretune/value.hpp"

namespace foretune {

inline constexpr std::size_t max_columns = 4096;

/// Whether the cell starts with what a spreadsheet writes for a failed formula, such as #DIV/0!.
bool is_spreadsheet_error(std::string_view cell);

/// Lower case, with spaces and hyphens as underscores: the form in which column names are compared.
std::string column_key(std::string_view name);

class DelimitedReader {
 public:
  /// The header is the first row that has the most of the `expected` names. `text` must outlive the reader.
  DelimitedReader(std::string_view text, std::string origin, std::span<const std::string> expected);

  const std::vector<std::string>& header() const { return header_; }
  /// An exact match comes first. Throws InputError if several columns match.
  std::optional<std::size_t> find_column(std::string_view name) const;
  /// Throws InputError, with the nearest name, if there is none.
  std::size_t column(std::string_view name) const;

  /// Moves to the next row that holds data. Throws InputError if it does not fit the header.
  bool next();
  /// Trimmed. Empty for a cell that the row leaves out.
  std::string_view cell(std::size_t column) const {
    return column < cells_.size() ? std::string_view(cells_[column]) : "";
  }
  /// The cell as a number if it is one, in any common spelling, and else as a word. Throws InputError if it could be
  /// two different numbers, unless `expected` settles which.
  Value value(std::size_t column, std::optional<Kind> expected = {}) const;
  /// "file:line".
  std::string place() const;

 private:
  struct Cursor {
    std::size_t position = 0;
    std::size_t line = 0;
    std::size_t next_line = 1;
  };

  bool read_row(Cursor& cursor, char delimiter, std::vector<std::string>& cells) const;
  void find_header(std::span<const std::string> expected);
  void find_decimal_mark();

  std::string_view text_;
  std::string origin_;
  char delimiter_ = ',';
  /// '.' or ',' if some number in the file settles it.
  char decimal_mark_ = 0;
  Cursor cursor_;
  std::vector<std::string> header_;
  std::vector<std::string> cells_;
};

}  // namespace foretune
