#pragma once

#include "foretune/error.hpp"
#include "foretune/sparse24_gemm.hpp"

namespace foretune {

inline std::int64_t groups_in_row(std::int64_t cols) { return (cols + 3) / 4; }

/// Each throws InputError.
void check_sparse24_size(std::int64_t rows, std::int64_t cols);
void check_sparse24(const Sparse24Matrix& matrix);
[[noreturn]] void refuse_third_non_zero(std::int64_t row, std::int64_t column);

}  // namespace foretune
