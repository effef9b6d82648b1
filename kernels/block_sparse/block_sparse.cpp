#include "foretune/block_sparse.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "kernels/block_sparse/layout.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/launch/elements.hpp"
#include "kernels/prepared_operand.hpp"
#include "kernels/sparse/pattern.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

BlockMatrix BlockMatrix::from_dense(std::span<const float> dense, std::int64_t rows, std::int64_t cols,
                                    std::int64_t block) {
  if (std::min({rows, cols, block}) < 1 || std::ssize(dense) / cols != rows || std::ssize(dense) % cols != 0 ||
      block > 64)
    throw InputError(concat(dense.size(), " values are not a matrix of ", rows, " by ", cols, " in blocks of ", block));
  BlockMatrix matrix{rows, cols, block};
  std::vector<float> values;
  for (std::int64_t top = 0; top < rows; top += block) {
    for (std::int64_t left = 0; left < cols; left += block) {
      values.assign(block * block, 0);
      for (std::int64_t row = top; row < std::min(top + block, rows); ++row)
        std::copy_n(&dense[row * cols + left], std::min(block, cols - left), &values[(row - top) * block]);
      if (std::all_of(values.begin(), values.end(), [](float value) { return value == 0; })) continue;
      matrix.columns.push_back(static_cast<std::int32_t>(left / block));
      matrix.values.insert(matrix.values.end(), values.begin(), values.end());
    }
    matrix.offsets.push_back(static_cast<std::int32_t>(matrix.columns.size()));
  }
  return matrix;
}

BlockSparseWeights::BlockSparseWeights(const BlockMatrix& matrix, DataType dtype, BatchRange batches) {
  const TypedBlocks typed(matrix, element_type_of(dtype));
  const RowLengths lengths = row_lengths(matrix.offsets);
  const std::int64_t places =
      std::max<std::int64_t>(lengths.rows * ((matrix.cols + matrix.block - 1) / matrix.block), 1);
  const Record fields = {
      {"k", matrix.cols},       {"n", matrix.rows},
      {"block", matrix.block},  {"sparsity", 1 - static_cast<double>(lengths.total) / static_cast<double>(places)},
      {"row_max", lengths.max}, {"dtype", std::string(to_string(dtype))}};
  operand_ = std::make_shared<PreparedOperand>("block_sparse", fields, batches,
                                               [&](Hook& hook) { lay_out_blocks(typed, hook); });
}

std::int64_t BlockSparseWeights::outputs() const { return operand_->integer("n"); }
std::int64_t BlockSparseWeights::inputs() const { return operand_->integer("k"); }

Choice BlockSparseWeights::prepare(std::int64_t m) const { return operand_->prepare({{"m", m}, {"alignment", 16}}); }

void block_sparse(const void* input, const BlockSparseWeights& weights, void* output, std::int64_t m, Stream stream) {
  if (m == 0) return;
  weights.operand_->launch({{"m", m}, {"alignment", common_alignment(std::array<const void*, 2>{input, output})}},
                           {input, output}, stream);
}

}  // namespace foretune
