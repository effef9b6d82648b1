#pragma once

#include "foretune/hook.hpp"
#include "foretune/sparse_matrix.hpp"

namespace foretune {

/// Writes the tasks and quads that csr_spmm.cu reads. The hook's fields describe the matrix.
void lay_out_tasks(const SparseMatrix& matrix, Hook& hook);

}  // namespace foretune
