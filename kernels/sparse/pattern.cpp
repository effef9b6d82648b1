#include "kernels/sparse/pattern.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

void check_pattern(std::int64_t rows, std::int64_t cols, std::span<const std::int32_t> offsets,
                   std::span<const std::int32_t> columns) {
  if (std::min(rows, cols) < 0 || std::max(rows, cols) > max_matrix_side)
    throw InputError(
        concat("the size is ", rows, " by ", cols, "; each must be from 0 to ", with_commas(max_matrix_side)));
  if (std::ssize(offsets) != rows + 1)
    throw InputError(concat(rows, " rows need ", rows + 1, " offsets, not ", offsets.size()));
  if (offsets.front() != 0) throw InputError(concat("the offsets start at ", offsets.front(), ", not 0"));
  for (std::int64_t row = 0; row < rows; ++row) {
    if (offsets[row + 1] < offsets[row])
      throw InputError(concat("the offsets fall from ", offsets[row], " to ", offsets[row + 1], " in row ", row));
  }
  if (offsets.back() != std::ssize(columns))
    throw InputError(concat("the offsets end at ", offsets.back(), ", but there are ", columns.size(), " indices"));
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int32_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      if (columns[i] < 0 || columns[i] >= cols)
        throw InputError(concat("the index at position ", i, ", in row ", row, ", is ", columns[i],
                                ", out of the range 0 to ", cols - 1));
    }
  }
}

void check_matrix(const SparseMatrix& matrix) {
  check_pattern(matrix.rows, matrix.cols, matrix.offsets, matrix.columns);
  if (matrix.values.size() != matrix.columns.size())
    throw InputError(concat("there are ", matrix.columns.size(), " indices but ", matrix.values.size(), " values"));
}

SparseMatrix matrix_from_entries(std::int64_t rows, std::int64_t cols, std::vector<MatrixEntry> entries) {
  // Every row costs memory, and a few bytes of a file can claim any number.
  if (rows > (1 << 24) + 64 * std::ssize(entries))
    throw InputError(concat("a matrix of ", with_commas(rows), " rows has only ", entries.size(),
                            " entries; leave out its empty rows"));
  std::vector<std::size_t> ends(rows + 1);
  for (const MatrixEntry& entry : entries) ++ends[entry.row + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<MatrixEntry> by_row(entries.size());
  for (const MatrixEntry& entry : entries) by_row[ends[entry.row]++] = entry;
  entries = {};

  SparseMatrix matrix{rows, cols};
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::size_t first = row == 0 ? 0 : ends[row - 1];
    const auto own = std::span(by_row).subspan(first, ends[row] - first);
    const auto leftwards = [](const MatrixEntry& a, const MatrixEntry& b) { return a.column < b.column; };
    if (!std::is_sorted(own.begin(), own.end(), leftwards)) std::stable_sort(own.begin(), own.end(), leftwards);
    for (const MatrixEntry& entry : own) {
      if (&entry != own.data() && entry.column == matrix.columns.back()) {
        matrix.values.back() += entry.value;
        continue;
      }
      matrix.columns.push_back(entry.column);
      matrix.values.push_back(entry.value);
    }
    matrix.offsets.push_back(static_cast<std::int32_t>(matrix.columns.size()));
  }
  return matrix;
}

SparseMatrix transposed(const SparseMatrix& matrix) {
  check_matrix(matrix);
  SparseMatrix result{matrix.cols, matrix.rows, std::vector<std::int32_t>(matrix.cols + 2), matrix.columns,
                      matrix.values};
  for (const std::int32_t column : matrix.columns) ++result.offsets[column + 2];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  for (std::int32_t row = 0; row < matrix.rows; ++row) {
    for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i) {
      const std::int32_t place = result.offsets[matrix.columns[i] + 1]++;
      result.columns[place] = row;
      result.values[place] = matrix.values[i];
    }
  }
  result.offsets.pop_back();
  return result;
}

RowLengths row_lengths(std::span<const std::int32_t> offsets) {
  RowLengths lengths{std::ssize(offsets) - 1, offsets.back()};
  const auto rows = static_cast<double>(std::max<std::int64_t>(lengths.rows, 1));
  double squares = 0;
  for (std::int64_t row = 0; row < lengths.rows; ++row) {
    const std::int32_t length = offsets[row + 1] - offsets[row];
    squares += std::pow(length - offsets.back() / rows, 2);
    lengths.max = std::max<std::int64_t>(lengths.max, length);
  }
  lengths.deviation = std::round(10 * std::sqrt(squares / rows)) / 10;
  return lengths;
}

std::vector<std::int32_t> random_offsets(const RowLengths& lengths, bool reaches_max, Random& random) {
  const double variation = lengths.deviation * static_cast<double>(lengths.rows) /
                           static_cast<double>(std::max<std::int64_t>(lengths.total, 1));
  const double sigma = std::sqrt(std::log1p(variation * variation));
  std::vector<double> weights(lengths.rows);
  for (double& weight : weights) weight = std::exp(sigma * random.normal());

  // The largest row takes its share first, so what the maximum cuts off goes to the others.
  std::vector<std::int64_t> order(lengths.rows);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) { return weights[a] > weights[b]; });
  std::vector<std::int32_t> offsets(lengths.rows + 1);
  double weight_left = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::int64_t left = lengths.total;
  std::int64_t rows_left = lengths.rows;
  for (const std::int64_t row : order) {
    const double share = static_cast<double>(left) * weights[row] / std::max(weight_left, weights[row]);
    const auto wanted =
        reaches_max && row == order.front() ? lengths.max : static_cast<std::int64_t>(share + random.uniform());
    const std::int64_t length = std::min({std::max(wanted, left - --rows_left * lengths.max), left, lengths.max});
    offsets[row + 1] = static_cast<std::int32_t>(length);
    left -= length;
    weight_left -= weights[row];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets;
}

std::vector<std::int32_t> random_columns(std::span<const std::int32_t> offsets, std::int64_t cols, double skew,
                                         Random& random) {
  std::vector<std::int32_t> columns;
  columns.reserve(offsets.back());
  std::vector<double> places;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    // Sums of exponential gaps are sorted uniform numbers. Adding an entry's rank keeps it apart from the others.
    const std::int32_t length = offsets[row + 1] - offsets[row];
    double end = 0;
    places.resize(length + 1);
    for (double& place : places) place = end += 1e-9 - std::log(1 - random.uniform());
    for (std::int32_t i = 0; i < length; ++i) {
      const double fraction = skew == 1 ? places[i] / end : std::pow(places[i] / end, skew);
      columns.push_back(i + static_cast<std::int32_t>(fraction * static_cast<double>(cols - length + 1)));
    }
  }
  return columns;
}

std::vector<float> random_values(std::size_t count, double size, Random& random) {
  std::vector<float> values(count);
  for (float& value : values) {
    const double x = random.uniform(-1.5, 1.5);
    value = static_cast<float>(size * (x + std::copysign(0.15, x)));
  }
  return values;
}

}  // namespace foretune
