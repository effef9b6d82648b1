// Each tap's pairs are cut into pieces of a fixed number of slots, and each piece leaves one part of that tap's
// gradient.
#pragma once

#include "kernels/device/divisor.cuh"
#include "kernels/device/numbers.cuh"

using Element = DTYPE;

// The argument `shape`.
struct Shape {
  int k, taps, piece_slots;
  Divisor c, tiles, tiles_n;
};

// For a whole warp. Lane t has the slots and the pieces of tap t.
struct Tap {
  int first_slot = 0, end_slot = 0, first_piece, end_piece;

  DEVICE Tap(const Shape& shape, const int* tap_starts, int lane) {
    if (lane < shape.taps) {
      first_slot = __ldg(tap_starts + lane);
      end_slot = __ldg(tap_starts + lane + 1);
    }
    const int pieces = end_piece = ceil_div(end_slot - first_slot, shape.piece_slots);
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int before = __shfl_up_sync(~0U, end_piece, distance);
      end_piece += lane >= distance ? before : 0;
    }
    first_piece = end_piece - pieces;
  }
};
