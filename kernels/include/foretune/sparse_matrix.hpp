#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// Compressed sparse rows, in host memory. Row i's entries are those from offsets[i] up to offsets[i + 1].
struct SparseMatrix {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::vector<std::int32_t> offsets = {0};
  std::vector<std::int32_t> columns;
  std::vector<float> values;

  /// Reads Matrix Market (.mtx) or the Deep Learning Matrix Collection's format (.smtx). Entries that have no value
  /// are 1, and repeated ones are added up. Throws InputError, naming the line.
  static SparseMatrix read(const std::filesystem::path& file);
  static SparseMatrix parse(std::string_view text, const std::string& origin);

  friend bool operator==(const SparseMatrix&, const SparseMatrix&) = default;
};

/// A product's gradient with respect to its dense operand is a product with this. Throws InputError for a malformed
/// matrix.
SparseMatrix transposed(const SparseMatrix& matrix);

}  // namespace foretune
