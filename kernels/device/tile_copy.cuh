// A block's copy of a tile of 16-bit numbers into shared memory, swizzled for `load_matrices`. A thread keeps one
// column of `Width` numbers, so whatever depends on the column is worked out once for all of its rows.
#pragma once

#include "kernels/device/async_copy.cuh"
#include "kernels/device/mma.cuh"

struct CopySource {
  const void* address;
  /// If not, the tile gets zeros.
  bool valid;
};

template <int Rows, int Columns, int Width, int Threads>
class TileCopy {
  static constexpr int threads_per_row = Columns / Width;
  static constexpr int rows_per_pass = Threads / threads_per_row;

 public:
  static constexpr int passes = ceil_div(Rows, rows_per_pass);

  static DEVICE int column() { return threadIdx.x % threads_per_row * Width; }
  static DEVICE int row(int pass) { return threadIdx.x / threads_per_row + pass * rows_per_pass; }

  // `source_of(pass)` gives this thread's CopySource.
  template <typename SourceOf>
  DEVICE TileCopy(u32 tile, SourceOf source_of) : tile_(tile) {
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      if (!fits(pass)) continue;
      const CopySource source = source_of(pass);
      if constexpr (Width == 1) {
        held_[pass] = source.valid ? __ldg(static_cast<const u16*>(source.address)) : 0;
      } else {
        copy_async<Width * 2>(place(pass), source.address, source.valid);
      }
    }
  }

  // An asynchronous copy moves four bytes at least, so single numbers go through registers. They are stored only
  // here, which lets the loads of several tiles be in flight together.
  DEVICE ~TileCopy() {
#pragma unroll
    for (int pass = 0; pass < (Width == 1 ? passes : 0); ++pass) {
      if (fits(pass)) asm volatile("st.shared.b16 [%0], %1;" ::"r"(place(pass)), "h"(held_[pass]));
    }
  }

 private:
  static DEVICE bool fits(int pass) { return Rows % rows_per_pass == 0 || row(pass) < Rows; }
  DEVICE u32 place(int pass) const { return tile_ + swizzled<Columns * 2>(row(pass), column() / 8) + column() % 8 * 2; }

  u32 tile_;
  u16 held_[passes];
};
