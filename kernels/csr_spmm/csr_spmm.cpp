#include <array>

#include "foretune/csr_spmm.hpp"
#include "kernels/csr_spmm/layout.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/prepared_operand.hpp"
#include "kernels/sparse/pattern.hpp"

namespace foretune {

Record describe_structure(const SparseMatrix& matrix) {
  check_matrix(matrix);
  const RowLengths lengths = row_lengths(matrix.offsets);
  return {{"rows", matrix.rows},
          {"cols", matrix.cols},
          {"nnz", lengths.total},
          {"row_deviation", lengths.deviation},
          {"row_max", lengths.max}};
}

CsrMatrix::CsrMatrix(const SparseMatrix& matrix, DataType dtype, BatchRange widths, WeightSide side) {
  Record fields = describe_structure(matrix);
  fields.push_back({"dtype", std::string(to_string(dtype))});
  // Only where it is not the default, since a model that was trained without this field refuses it.
  if (side == WeightSide::right) fields.push_back({"side", std::string("right")});
  operand_ = std::make_shared<PreparedOperand>("csr_spmm", std::move(fields), widths,
                                               [&](Hook& hook) { lay_out_matrix(matrix, hook); });
}

std::int64_t CsrMatrix::rows() const { return operand_->integer("rows"); }
std::int64_t CsrMatrix::cols() const { return operand_->integer("cols"); }

Choice CsrMatrix::prepare(std::int64_t n) const { return operand_->prepare({{"n", n}, {"alignment", 16}}); }

void csr_spmm(const CsrMatrix& matrix, const void* dense, void* result, std::int64_t n, Stream stream) {
  if (n == 0) return;
  matrix.operand_->launch({{"n", n}, {"alignment", common_alignment(std::array<const void*, 2>{dense, result})}},
                          {dense, result}, stream);
}

}  // namespace foretune
