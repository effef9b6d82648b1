// Pruning and compression on the host.
#include "kernels/sparse24_gemm/matrix.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::int64_t max_side = (1 << 22) - 1;

// Calls `visit(row, first column, group)`. The last group of a row may be short.
template <typename T, typename Visit>
void for_each_group(std::span<T> dense, std::int64_t rows, std::int64_t cols, Visit visit) {
  check_sparse24_size(rows, cols);
  if (std::ssize(dense) != rows * cols)
    throw InputError(concat(dense.size(), " values are not a matrix of ", rows, " by ", cols));
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < cols; column += 4)
      visit(row, column, dense.subspan(row * cols + column, std::min<std::int64_t>(4, cols - column)));
  }
}

// The places of the two largest magnitudes, rising. A NaN is larger than any number.
std::array<int, 2> two_largest(std::span<const float> group) {
  const auto size = [&](int i) {
    return i >= std::ssize(group) ? 0 : std::isnan(group[i]) ? HUGE_VALF : std::abs(group[i]);
  };
  std::array<int, 2> kept = {0, 1};
  for (int i = 2; i < 4; ++i) {
    if (size(i) > std::min(size(kept[0]), size(kept[1]))) kept = {size(kept[1]) > size(kept[0]) ? kept[1] : kept[0], i};
  }
  return kept;
}

}  // namespace

void check_sparse24_size(std::int64_t rows, std::int64_t cols) {
  if (std::min(rows, cols) < 1 || std::max(rows, cols) > max_side)
    throw InputError(
        concat("the weights are ", rows, " by ", cols, "; each must be from 1 to ", with_commas(max_side)));
}

void refuse_third_non_zero(std::int64_t row, std::int64_t column) {
  throw InputError(concat("the weights are not 2:4: row ", row, ", column ", column,
                          " is the third non-zero of its four. Prune them first"));
}

void check_sparse24(const Sparse24Matrix& matrix) {
  check_sparse24_size(matrix.rows, matrix.cols);
  const std::int64_t row_groups = groups_in_row(matrix.cols);
  if (std::ssize(matrix.metadata) != matrix.rows * row_groups || matrix.values.size() != 2 * matrix.metadata.size())
    throw InputError(concat("the matrix has ", matrix.rows * row_groups,
                            " groups, which need that much metadata and twice as many values"));
  for (std::int64_t i = 0; i < std::ssize(matrix.metadata); ++i) {
    const int places = matrix.metadata[i];
    if (places > 15 || places % 4 >= places / 4)
      throw InputError(concat("the metadata of row ", i / row_groups, ", column ", i % row_groups * 4, " is ", places,
                              ", which is not two rising places"));
  }
}

void prune_to_2_of_4(std::span<float> dense, std::int64_t rows, std::int64_t cols) {
  for_each_group(dense, rows, cols, [](std::int64_t, std::int64_t, std::span<float> group) {
    const std::array<int, 2> kept = two_largest(group);
    for (int i = 0; i < std::ssize(group); ++i) group[i] = i == kept[0] || i == kept[1] ? group[i] : 0;
  });
}

Sparse24Matrix Sparse24Matrix::compress(std::span<const float> dense, std::int64_t rows, std::int64_t cols) {
  Sparse24Matrix matrix{rows, cols};
  for_each_group(dense, rows, cols, [&](std::int64_t row, std::int64_t column, std::span<const float> group) {
    for (int i = 0, non_zeros = 0; i < std::ssize(group); ++i) {
      if (group[i] != 0 && ++non_zeros == 3) refuse_third_non_zero(row, column + i);
    }
    const std::array<int, 2> kept = two_largest(group);
    for (const int place : kept) matrix.values.push_back(place < std::ssize(group) ? group[place] : 0);
    matrix.metadata.push_back(static_cast<std::uint8_t>(kept[0] + 4 * kept[1]));
  });
  return matrix;
}

}  // namespace foretune
