// Tables as people save them: separated by commas, semicolons, tabs, bars or spaces, perhaps quoted, perhaps with
// comments, blank rows and a title above the header. The header decides the dialect, and a column's cells its type.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/text/column.hpp"
#include "foretune/value.hpp"

namespace foretune {

inline constexpr std::size_t max_columns = 4096;

/// Lower case, with spaces and hyphens as underscores: the form in which column names are compared.
std::string column_key(std::string_view name);

class DelimitedReader {
 public:
  /// The header is the first row that has the most of the `expected` names, from the line at `start` on. `text` must
  /// outlive the reader. Throws InputError if a row does not fit the header.
  DelimitedReader(std::string_view text, std::string origin, std::span<const std::string> expected,
                  std::size_t start = 0);

  const std::string& origin() const { return origin_; }
  char delimiter() const { return delimiter_; }
  const std::vector<std::string>& header() const { return header_; }
  /// An exact match comes first. Throws InputError if several columns match.
  std::optional<std::size_t> find_column(std::string_view name) const;
  /// Throws InputError, with the nearest name, if there is none.
  std::size_t column(std::string_view name) const;
  const ColumnSurvey& survey(std::size_t column) const { return columns_[column]; }
  /// The places of comments that have as many cells as a row.
  const std::vector<std::string>& commented_rows() const { return commented_rows_; }

  /// Moves to the next row that holds data.
  bool next();
  void rewind() { cursor_ = first_; }
  bool is_last() const { return cursor_.line == last_line_; }
  std::size_t size() const { return cells_.size(); }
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
    bool is_comment = false;
  };

  bool read_row(Cursor& cursor, char delimiter, std::vector<std::string>& cells) const;
  void find_header(Cursor start, std::span<const std::string> expected);
  bool holds_data() const;
  void check_row();
  void survey_columns();

  std::string_view text_;
  std::string origin_;
  char delimiter_ = ',';
  Cursor first_;
  Cursor cursor_;
  std::size_t last_line_ = 0;
  std::vector<std::string> header_;
  std::vector<ColumnSurvey> columns_;
  /// The decimal marks that some column needs.
  std::string marks_;
  std::vector<std::string> commented_rows_;
  std::vector<std::string> cells_;
};

}  // namespace foretune
