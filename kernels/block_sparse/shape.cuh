// output[m][n] = input[m][k] times the transpose of the weights [n][k], which are made of square blocks.
#pragma once

#include "kernels/device/vectors.cuh"

using Element = DTYPE;
constexpr int vector_size = 16 / sizeof(Element);
using Chunk = Vector<Element, vector_size>;

struct Shape {
  int m, n, k, wide_output;
};

// Sixteen bytes of the input, with zeros past its last column.
DEVICE Chunk load_input(const Shape& shape, const Element* input, int row, int column, bool valid) {
  const Element* from = input + static_cast<i64>(row) * shape.k + column;
  Chunk chunk = {};
  if constexpr (WIDE_INPUT) {
    *reinterpret_cast<uint4*>(&chunk) = load_or_zero(from, valid && column < shape.k);
  } else {
#pragma unroll
    for (int i = 0; i < vector_size; ++i) {
      if (valid && column + i < shape.k) chunk.at[i] = from[i];
    }
  }
  return chunk;
}
