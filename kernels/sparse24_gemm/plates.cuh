// 2:4 weights have a row for each output, and are always the tensor cores' left operand. They are stored as plates
// of 64 rows by 64 columns, along the depth first. Rows and depth are padded to multiples of 256.
//
// A filter's plates go through its columns of taps, then through the channels, and then through its rows of taps.
// A matrix is a filter with one tap.
#pragma once

#include "kernels/device/vectors.cuh"

struct alignas(16) Plate {
  // Matrices of eight rows by eight kept values, four to a group of rows.
  u32 values[8][4][8][4];
  // A word for each thread of a warpgroup.
  u32 metadata[128];
};

struct Plates {
  const Plate* first;
  int row_plates;

  DEVICE const Plate* at(int panel, int index) const { return first + static_cast<i64>(panel) * row_plates + index; }
};
