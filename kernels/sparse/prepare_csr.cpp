// The preparer `csr`: a valid random pattern of `rows` by `cols` with `nnz` entries, in `offsets` and `columns`.
#include <algorithm>

#include "foretune/error.hpp"
#include "foretune/hook.hpp"
#include "kernels/sparse/pattern.hpp"

namespace foretune {

void csr(Hook& hook) {
  const std::int64_t rows = hook.integer("rows");
  const std::int64_t cols = hook.integer("cols");
  const std::int64_t nnz = hook.integer("nnz");
  const auto offsets = hook.buffer<std::int32_t>("offsets");
  const auto columns = hook.buffer<std::int32_t>("columns");
  if (nnz > rows * cols || std::ssize(offsets) != rows + 1 || std::ssize(columns) != nnz)
    throw InputError("the preparer csr needs nnz <= rows * cols, and int32 buffers offsets[rows + 1] and columns[nnz]");
  Random random(hook.seed());
  const double mean = static_cast<double>(nnz) / static_cast<double>(rows);
  std::ranges::copy(random_offsets({rows, nnz, mean / 2, cols}, false, random), offsets.begin());
  std::ranges::copy(random_columns(offsets, cols, 1, random), columns.begin());
}

}  // namespace foretune
