// The preparer `csr`: a valid random pattern of `rows` by `cols` with `nnz` entries, in `offsets` and `columns`.
#include <algorithm>

#include "foretune/error.hpp"
#include "kernels/hooks.hpp"
#include "predictor/base/random.hpp"

namespace foretune {

void prepare_csr(Hook& hook) {
  const std::int64_t rows = hook.integer("rows");
  const std::int64_t cols = hook.integer("cols");
  const std::int64_t nnz = hook.integer("nnz");
  const auto offsets = hook.buffer<std::int32_t>("offsets");
  const auto columns = hook.buffer<std::int32_t>("columns");
  if (nnz > rows * cols || std::ssize(offsets) != rows + 1 || std::ssize(columns) != nnz) {
    throw InputError("the preparer csr needs nnz <= rows * cols, and int32 buffers offsets[rows + 1] and columns[nnz]");
  }
  Random random(hook.seed());
  std::int64_t placed = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t left = nnz - placed;
    const auto wanted = static_cast<std::int64_t>(
        random.uniform(0, 2) * static_cast<double>(left) / static_cast<double>(rows - row) + 0.5);
    const std::int64_t length =
        std::clamp(wanted, std::max<std::int64_t>(left - (rows - row - 1) * cols, 0), std::min(left, cols));
    for (std::int64_t i = 0; i < length; ++i) {
      columns[placed++] = static_cast<std::int32_t>(random.between(i * cols / length, (i + 1) * cols / length - 1));
    }
    offsets[row + 1] = static_cast<std::int32_t>(placed);
  }
}

}  // namespace foretune
