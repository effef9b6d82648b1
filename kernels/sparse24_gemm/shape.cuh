// With the weights on the right, output[m][n] = input[m][k] times their transpose. On the left, output[n][m] = the
// weights times input[k][m].
#pragma once

#include "kernels/device/matrix_output.cuh"
#include "kernels/device/tile.cuh"

using Element = DTYPE;
constexpr Major order = ON_THE_LEFT ? Major::side : Major::depth;

struct Shape {
  // `pitch` is that of the input's rows.
  int m, n, k, pitch, row_plates, wide_output;

  DEVICE MatrixOutput<Element> output(Element* result, bool is_wide = true) const {
    return {result, ON_THE_LEFT ? n : m, ON_THE_LEFT ? m : n, is_wide};
  }
};
