// A tile of 16-bit numbers in shared memory. A pipeline's stage is a struct of tiles, so `sizeof` gives its bytes.
#pragma once

#include "kernels/device/mma.cuh"

// Whether a row of an operand's tile runs along the depth of the product (K-major), or across it (MN-major).
enum class Major { depth, side };

// Swizzled as TMA does it for rows of this width, if the tile starts at a multiple of eight rows' bytes.
template <int Rows, int Columns>
struct alignas(16) Tile {
  static constexpr int row_bytes = 2 * Columns;
  u16 numbers[Rows * Columns];

  DEVICE u32 address() const { return shared_address(this); }
  // `column` is a multiple of eight.
  DEVICE u32 address(int row, int column) const { return address() + swizzled<row_bytes>(row, column / 8); }

  // The left operand of `mma`: sixteen lines from `side`, by sixteen of the depth. Both are multiples of sixteen.
  template <Major Order>
  DEVICE void load_left(u32 (&a)[4], int side, int depth) const {
    if constexpr (Order == Major::depth) {
      load_square<false, true>(a, side, depth);
    } else {
      load_square<true, false>(a, depth, side);
    }
  }

  // The right operands of two `mma`, which are b[0], b[1] for the first eight lines and b[2], b[3] for the rest.
  template <Major Order>
  DEVICE void load_right(u32 (&b)[4], int side, int depth) const {
    if constexpr (Order == Major::depth) {
      load_square<false, false>(b, side, depth);
    } else {
      load_square<true, true>(b, depth, side);
    }
  }

 private:
  // Four 8x8 matrices. The second lies either below the first or beside it.
  template <bool Transposed, bool SecondIsBelow>
  DEVICE void load_square(u32 (&out)[4], int row, int column) const {
    const int lane = threadIdx.x % 32;
    const int down = SecondIsBelow ? lane % 16 : lane / 16 * 8 + lane % 8;
    const int across = SecondIsBelow ? lane / 16 : lane / 8 % 2;
    load_matrices<Transposed>(out, address() + swizzled<row_bytes>(down, column / 8 + across) + row * row_bytes);
  }
};

// The tile of an operand that is `Side` wide and `Depth` deep.
template <Major Order, int Side, int Depth>
using OperandTile = Tile<Order == Major::depth ? Side : Depth, Order == Major::depth ? Depth : Side>;
