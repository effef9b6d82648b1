// What a layer's weights have in common, found from the weights alone.
#pragma once

#include "foretune/sparse_matrix.hpp"

namespace foretune {

/// For each column, the first one that has the same values in the same rows.
std::vector<std::int32_t> first_identical_columns(const SparseMatrix& matrix);

/// An order of the rows in which each sixteen have as many columns in common as could be found.
std::vector<std::int32_t> order_by_similarity(const SparseMatrix& matrix);

/// Counts how many of some rows use each column.
class ColumnUse {
 public:
  explicit ColumnUse(const SparseMatrix& matrix) : matrix_(matrix), counts_(matrix.cols) {}

  /// Forgets the rows so far.
  void clear();
  void add_row(std::int64_t row);

  std::vector<std::int32_t>& used() { return used_; }
  std::int32_t count(std::int32_t column) const { return counts_[column]; }

 private:
  const SparseMatrix& matrix_;
  std::vector<std::int32_t> counts_;
  std::vector<std::int32_t> used_;
};

}  // namespace foretune
