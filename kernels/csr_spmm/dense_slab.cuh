// Sixty-four of the dense matrix's depth, by TOKENS, as the tensor cores' right operand.
//
// With the sparse matrix on the left and few tokens, its rows are short, and TMA is slow with those. Where they have no
// gaps they are FOLDED into rows of 128 bytes. That swizzle, read as the short rows' own, leaves them shuffled.
#pragma once

#include "kernels/device/bulk_copy.cuh"
#include "kernels/device/tile.cuh"
#include "kernels/device/warpgroup.cuh"

struct DenseSlab {
  static constexpr int box_tokens = ON_THE_LEFT ? smaller(TOKENS, 64) : TOKENS;
  using Box = OperandTile<ON_THE_LEFT ? Major::side : Major::depth, box_tokens, 64>;
  // Row r holds the matrix's row r ^ (r >> 3 & shuffle). Rows of eight tokens are not swizzled at all.
  static constexpr int shuffle = FOLDED && TOKENS > 8 ? 64 / TOKENS - 1 : 0;

  Box boxes[TOKENS / box_tokens];

  DEVICE void load(const TensorMap& dense, Barrier full, int slab, int first_token) const {
#pragma unroll
    for (int i = 0; i < TOKENS / box_tokens; ++i) {
      const int token = first_token + i * box_tokens;
      const int2 at = FOLDED ? int2{0, TOKENS * slab} : ON_THE_LEFT ? int2{token, 64 * slab} : int2{64 * slab, token};
      load_box(boxes[i].address(), dense, full, at.x, at.y);
    }
  }

  // Sixteen of the depth.
  DEVICE u64 operand(int depth) const {
    const u32 address = boxes[0].address();
    const u64 first =
        Box::row_bytes == 16 ? plain_operand_at(address, 128) : operand_at<Box::row_bytes>(address, sizeof(Box));
    return first + depth * (ON_THE_LEFT ? Box::row_bytes : 2) / 16;
  }
};
