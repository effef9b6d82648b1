#pragma once

#include "foretune/hook.hpp"
#include "foretune/sparse_matrix.hpp"

namespace foretune {

/// Writes the tasks and quads that csr_spmm.cu reads. The hook's fields describe the matrix.
void lay_out_tasks(const SparseMatrix& matrix, Hook& hook);
/// The same for the patches of bitmap.cu.
void lay_out_patches(const SparseMatrix& matrix, Hook& hook);

/// Whichever the hook's schedule reads.
inline void lay_out_matrix(const SparseMatrix& matrix, Hook& hook) {
  (hook.word("SCHEDULE") == "bitmap" ? lay_out_patches : lay_out_tasks)(matrix, hook);
}

}  // namespace foretune
