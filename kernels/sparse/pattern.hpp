// Where a sparse matrix's entries are: checking it, summing it up, and making one up.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "foretune/sparse_matrix.hpp"
#include "predictor/base/random.hpp"

namespace foretune {

inline constexpr std::int64_t max_matrix_side = std::int64_t{1} << 28;
inline constexpr std::int64_t max_matrix_entries = std::int64_t{1} << 30;

/// Throws InputError, with the first position at fault.
void check_pattern(std::int64_t rows, std::int64_t cols, std::span<const std::int32_t> offsets,
                   std::span<const std::int32_t> columns);
void check_matrix(const SparseMatrix& matrix);

struct MatrixEntry {
  std::int32_t row;
  std::int32_t column;
  float value;
};
/// Sorts them, and adds up those in the same place. Throws InputError if there are vastly more rows than entries.
SparseMatrix matrix_from_entries(std::int64_t rows, std::int64_t cols, std::vector<MatrixEntry> entries);

/// The banner in lower case, if UTF-8 text is a Matrix Market file.
std::optional<std::string> find_market_banner(std::string_view text);
/// The matrix in UTF-8 text that has a Matrix Market banner; nothing for other text. Throws InputError.
std::optional<SparseMatrix> parse_matrix_market(std::string_view text, const std::string& origin);

struct RowLengths {
  std::int64_t rows = 0;
  std::int64_t total = 0;
  /// The standard deviation, rounded to a tenth so that it survives being written down.
  double deviation = 0;
  std::int64_t max = 0;
};
RowLengths row_lengths(std::span<const std::int32_t> offsets);

/// Offsets with exactly that total, no row above that maximum, and a log-normal spread of about that deviation.
/// With `reaches_max`, one row has the maximum.
std::vector<std::int32_t> random_offsets(const RowLengths& lengths, bool reaches_max, Random& random);

/// Distinct and rising within each row. A `skew` above 1 favours the first columns.
std::vector<std::int32_t> random_columns(std::span<const std::int32_t> offsets, std::int64_t cols, double skew,
                                         Random& random);

/// Never zero, with this root mean square.
std::vector<float> random_values(std::size_t count, double size, Random& random);

}  // namespace foretune
