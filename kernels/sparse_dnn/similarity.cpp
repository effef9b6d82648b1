#include "kernels/sparse_dnn/similarity.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_map>

#include "kernels/sparse_dnn/format.cuh"
#include "predictor/base/hash.hpp"

namespace foretune {
namespace {

// Otherwise rows of like length go together, which leaves the fewest slots empty.
constexpr double worthwhile_sharing = 1.25;

std::vector<std::int32_t> counting_to(std::int64_t count) {
  std::vector<std::int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Whether each column has exactly the entries of its leader.
bool follow_their_leaders(const SparseMatrix& matrix, const std::vector<std::int32_t>& leaders) {
  struct Seen {
    std::int32_t row = -1;
    float value = 0;
    std::int32_t count = 0;
  };
  std::vector<Seen> seen(matrix.cols);
  for (std::int32_t row = 0; row < matrix.rows; ++row) {
    for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i) {
      Seen& own = seen[matrix.columns[i]];
      if (own.row == row) return false;
      own = {row, matrix.values[i], own.count + 1};
    }
    for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i) {
      const Seen& leader = seen[leaders[matrix.columns[i]]];
      if (leader.row != row || leader.value != matrix.values[i]) return false;
    }
  }
  for (std::size_t column = 0; column < seen.size(); ++column) {
    if (seen[column].count != seen[leaders[column]].count) return false;
  }
  return true;
}

// The columns that each group of rows uses, added up over the groups.
double columns_gathered(const SparseMatrix& matrix, const std::vector<std::int32_t>& order) {
  ColumnUse use(matrix);
  std::size_t total = 0;
  for (std::size_t first = 0; first < order.size(); first += dnn::group_size) {
    use.clear();
    for (std::size_t i = first; i < std::min(first + dnn::group_size, order.size()); ++i) use.add_row(order[i]);
    total += use.used().size();
  }
  return static_cast<double>(total);
}

}  // namespace

void ColumnUse::clear() {
  for (const std::int32_t column : used_) counts_[column] = 0;
  used_.clear();
}

void ColumnUse::add_row(std::int64_t row) {
  for (std::int32_t i = matrix_.offsets[row]; i < matrix_.offsets[row + 1]; ++i) {
    if (counts_[matrix_.columns[i]]++ == 0) used_.push_back(matrix_.columns[i]);
  }
}

std::vector<std::int32_t> first_identical_columns(const SparseMatrix& matrix) {
  std::vector<std::uint64_t> hashes(matrix.cols);
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i)
      hashes[matrix.columns[i]] += scramble((row + 1) << 32 | std::bit_cast<std::uint32_t>(matrix.values[i]));
  }
  std::unordered_map<std::uint64_t, std::int32_t> firsts;
  std::vector<std::int32_t> leaders(matrix.cols);
  for (std::int32_t column = 0; column < matrix.cols; ++column)
    leaders[column] = firsts.try_emplace(hashes[column], column).first->second;
  return follow_their_leaders(matrix, leaders) ? leaders : counting_to(matrix.cols);
}

// Two rows have the same least hash of a column with a chance that is their Jaccard similarity (Broder, 1997). So
// sorting by several such hashes puts like rows side by side.
std::vector<std::int32_t> order_by_similarity(const SparseMatrix& matrix) {
  using Signature = std::array<std::uint32_t, 4>;
  std::vector<Signature> signatures(matrix.rows, {~0U, ~0U, ~0U, ~0U});
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i) {
      const std::uint64_t first = scramble(matrix.columns[i] + 1);
      const auto hashes = std::bit_cast<Signature>(std::array{first, scramble(first)});
      for (std::size_t k = 0; k < hashes.size(); ++k) signatures[row][k] = std::min(signatures[row][k], hashes[k]);
    }
  }
  std::vector<std::int32_t> by_length = counting_to(matrix.rows);
  std::vector<std::int32_t> by_signature = by_length;
  const auto length = [&](std::int32_t row) { return matrix.offsets[row + 1] - matrix.offsets[row]; };
  std::stable_sort(by_length.begin(), by_length.end(),
                   [&](std::int32_t a, std::int32_t b) { return length(a) > length(b); });
  std::stable_sort(by_signature.begin(), by_signature.end(),
                   [&](std::int32_t a, std::int32_t b) { return signatures[a] < signatures[b]; });
  return columns_gathered(matrix, by_signature) * worthwhile_sharing < columns_gathered(matrix, by_length)
             ? by_signature
             : by_length;
}

}  // namespace foretune
