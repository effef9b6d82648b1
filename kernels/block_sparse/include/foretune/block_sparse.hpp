#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "foretune/gpu.hpp"

namespace foretune {

class PreparedOperand;

/// Block sparse rows (BSR), in host memory. If the sizes are not multiples of the block, the last blocks overhang,
/// and what they hold outside the matrix is ignored.
struct BlockMatrix {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  /// 8, 16, 32 or 64.
  std::int64_t block = 0;
  /// One for each row of blocks, and one more.
  std::vector<std::int32_t> offsets = {0};
  /// In blocks. No row has one twice.
  std::vector<std::int32_t> columns;
  /// [blocks][block][block].
  std::vector<float> values;

  /// Keeps the blocks of dense[rows][cols] that are not all zero.
  static BlockMatrix from_dense(std::span<const float> dense, std::int64_t rows, std::int64_t cols, std::int64_t block);
  /// The weights whose product with the output's gradient is the input's. Throws InputError for a malformed matrix.
  BlockMatrix transposed() const;
};

/// Block-sparse weights on the current GPU, laid out for `block_sparse`. Copies share them.
class BlockSparseWeights {
 public:
  /// The matrix has a row for each output. `batches` are the values of m to expect.
  /// Throws InputError, with the first position at fault, for a malformed matrix.
  explicit BlockSparseWeights(const BlockMatrix& matrix, DataType dtype = DataType::fp32, BatchRange batches = {});

  std::int64_t outputs() const;
  std::int64_t inputs() const;

  /// Does ahead of time all that the first product with this m and 16-byte aligned tensors would, except launch.
  Choice prepare(std::int64_t m) const;

 private:
  friend void block_sparse(const void* input, const BlockSparseWeights& weights, void* output, std::int64_t m,
                           Stream stream);

  std::shared_ptr<const PreparedOperand> operand_;
};

/// output[m][outputs] = input[m][inputs] times the transpose of the weights, as in a linear layer. Sums are fp32.
void block_sparse(const void* input, const BlockSparseWeights& weights, void* output, std::int64_t m,
                  Stream stream = nullptr);

}  // namespace foretune
