#pragma once

#include <span>

#include "foretune/gpu.hpp"

namespace foretune {

/// The table is [table_rows][width], and the output is [rows][width].
struct FewHotShape {
  std::int64_t rows = 1;
  /// The number of indices of all rows together.
  std::int64_t entries = 0;
  std::int64_t table_rows = 0;
  std::int64_t width = 0;
  /// Of the table, the weights and the output: fp32, fp16 or bf16. Sums are fp32.
  DataType dtype = DataType::fp32;
  /// A hint for speed: the exponent of the indices' Zipf distribution. It is near 1 for words, and 0 for uniform ones.
  double zipf = 1;
};

/// output[i] is the sum of weights[j] * table[indices[j]] for j from offsets[i] up to offsets[i + 1]. With no weights,
/// each is 1. All pointers are to device memory. Offsets and indices that are out of range add nothing, and never
/// cause an access out of bounds. Throws InputError for an impossible shape.
void few_hot(const void* table, const std::int32_t* offsets, const std::int32_t* indices, const void* weights,
             void* output, const FewHotShape& shape, Stream stream = nullptr);

/// Checks a batch in host memory. Throws InputError, with the first position at fault.
void check_few_hot(std::span<const std::int32_t> offsets, std::span<const std::int32_t> indices,
                   const FewHotShape& shape);

/// Does ahead of time all that the first call with this shape and 16-byte aligned tensors would, except launch.
Choice prepare_few_hot(const FewHotShape& shape, bool weighted = true);

}  // namespace foretune
