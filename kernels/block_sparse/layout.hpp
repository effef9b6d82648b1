#pragma once

#include "foretune/block_sparse.hpp"
#include "foretune/hook.hpp"
#include "predictor/spec/element_type.hpp"

namespace foretune {

/// A checked matrix, with its values converted and zeros where its blocks overhang.
struct TypedBlocks {
  TypedBlocks(const BlockMatrix& matrix, ElementType type);

  std::int64_t block;
  std::size_t element_bytes;
  std::vector<std::int32_t> offsets;
  std::vector<std::int32_t> columns;
  std::vector<std::byte> values;
};

/// Writes what the hook's schedule reads: BSR for reduction.cu, the bands of tensor.cu, or the strips of warpgroup.cu.
void lay_out_blocks(const TypedBlocks& matrix, Hook& hook);

}  // namespace foretune
