// A short filter as a banded Toeplitz matrix. One product gives eight segments of sixteen outputs: its rows are the
// outputs of a segment, and its columns the segments. Rows and columns are ordered so that a lane holds neighbours.
//
// A lane's `filter` has zeros all round. Its `signal` operands come sixteen samples at a time.
#pragma once

#include "kernels/device/mma.cuh"

using Element = DTYPE;

constexpr int filter_margin = 16;
using Signal = u32[STEPS + 2][2];

// Row i holds the filter from column i on.
struct DenseBand {
  u32 a[STEPS][4];

  static DEVICE int steps_for(int taps) { return ceil_div(taps + 15, 16); }

  DEVICE explicit DenseBand(const u16* filter) {
    const u32* pairs = reinterpret_cast<const u32*>(filter) + static_cast<int>(threadIdx.x % 4 - threadIdx.x % 32 / 4);
#pragma unroll
    for (int i = 0; i < 2 * STEPS; ++i) {
      a[i / 2][i % 2 * 2] = pairs[4 * i];
      a[i / 2][i % 2 * 2 + 1] = __byte_perm(pairs[4 * i - 1], pairs[4 * i], 0x5432);
    }
  }

  DEVICE void multiply(float (&sums)[4], const Signal& signal, int step) const {
    mma<Element>(sums, a[step], signal[step][0], signal[step][1]);
  }
};

// Sixteen taps reach over 32 samples, and every row uses exactly one of the samples p and p + 16. With those two side
// by side, the band is 2:4 sparse, and none of its zeros is multiplied.
struct SparseBand {
  u32 a[STEPS][4];
  u32 metadata = 0;

  static DEVICE int steps_for(int taps) { return ceil_div(taps, 16); }
  // The p of a group's first or second pair, in the order in which lanes hold samples.
  static DEVICE int sample_of(int group, int pair) { return group / 4 * 8 + group % 2 * 4 + 2 * pair + group / 2 % 2; }

  DEVICE explicit SparseBand(const u16* filter) {
    const int row = threadIdx.x % 32 / 4 * 2;
    const int lane = threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < 4 * STEPS; ++i) {
      const auto tap = [&](int pair) {
        return filter[i / 4 * 16 + ((sample_of(lane + i / 2 % 2 * 4, pair) - row - i % 2) & 15)];
      };
      a[i / 4][i % 4] = __byte_perm(tap(0), tap(1), 0x5410);
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const auto is_past = [&](int pair) { return sample_of(lane % 2 * 4 + i % 4, pair) < row + i / 4; };
      metadata |= static_cast<u32>(is_past(0) | (2 + is_past(1)) << 2) << (4 * i);
    }
  }

  DEVICE void multiply(float (&sums)[4], const Signal& signal, int step) const {
    u32 b[4];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      b[i] = __byte_perm(signal[step][i / 2], signal[step + 1][i / 2], i % 2 == 0 ? 0x5410 : 0x7632);
    mma_sparse<0, Element>(sums, a[step], b, metadata);
  }
};
