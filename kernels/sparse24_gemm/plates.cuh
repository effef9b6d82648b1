// The weights have n rows, one for each output, and are always the tensor cores' left operand. With the weights on
// the right, output[m][n] = input[m][k] times their transpose; on the left, output[n][m] = weights times input[k][m].
//
// They are stored as plates of 64 rows by 64 columns, along the depth first, which is padded to a multiple of 256.
// A plate holds its kept values as matrices of eight rows by eight, four to a group of rows, and then one word of
// metadata for each of 128 lanes.
#pragma once

#include "kernels/device/vectors.cuh"

constexpr int plate_value_bytes = 4096;
constexpr int plate_bytes = plate_value_bytes + 512;

struct Shape {
  int m, n, k, row_plates;
};
