#pragma once

#include <cstdint>
#include <memory>

#include "foretune/gpu.hpp"
#include "foretune/sparse_matrix.hpp"
#include "foretune/weight_side.hpp"

namespace foretune {

class PreparedOperand;

/// A sparse matrix on the current GPU, laid out for `csr_spmm`. Copies share it.
class CsrMatrix {
 public:
  /// `widths` are the values of n to expect. The right side needs fp16 or bf16, and Hopper. Throws InputError, with the
  /// first position at fault, for a malformed matrix.
  explicit CsrMatrix(const SparseMatrix& matrix, DataType dtype = DataType::fp32, BatchRange widths = {},
                     WeightSide side = WeightSide::left);

  std::int64_t rows() const;
  std::int64_t cols() const;

  /// Does ahead of time all that the first product with this n and 16-byte aligned tensors would, except launch.
  Choice prepare(std::int64_t n) const;

 private:
  friend void csr_spmm(const CsrMatrix& matrix, const void* dense, void* result, std::int64_t n, Stream stream);

  std::shared_ptr<const PreparedOperand> operand_;
};

/// result[rows][n] = matrix * dense[cols][n], all of the matrix's type, with fp32 sums. For a matrix that was
/// prepared for the right side, result[n][rows] = dense[n][cols] times its transpose, as in a linear layer.
void csr_spmm(const CsrMatrix& matrix, const void* dense, void* result, std::int64_t n, Stream stream = nullptr);

/// The fields of `csr_spmm` that describe a matrix: all but n, the type and the alignment.
Record describe_structure(const SparseMatrix& matrix);

}  // namespace foretune
