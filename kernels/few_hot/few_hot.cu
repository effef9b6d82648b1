// A team of threads owns one chunk of one output row. Each thread has REPEAT vectors of UNROLL table rows in flight,
// and asks for the next indices before it uses them. Going down all rows of one chunk first keeps that slice of the
// table in the cache. Offsets and indices are not trusted: an entry out of range adds nothing.
#include "kernels/device/divisor.cuh"
#include "kernels/device/prefetch.cuh"
#include "kernels/sparse/sharers.cuh"

using Element = DTYPE;

struct Shape {
  int rows, table_rows, width, entries, goes_down;
  Divisor line_teams;
};

extern "C" __global__ void __launch_bounds__(512, 1)
    few_hot(const Element* table, const int* offsets, const int* indices, const Element* weights, Element* output,
            const Sharing sharing, const Shape shape) {
  extern __shared__ float shared[];
  const auto [line, place] = shape.line_teams.divide(blockIdx.x * sharing.rows_per_block() + sharing.row_in_block());
  const int row = shape.goes_down ? place : line;
  const int column = ((shape.goes_down ? line : place) * REPEAT * sharing.lanes() + sharing.lane()) * VECTOR;
  const int stride = sharing.lanes() * VECTOR;
  const bool exists = row < shape.rows && column < shape.width;
  const int2 range = exists ? int2{__ldg(offsets + row), __ldg(offsets + row + 1)} : int2{};
  prefetch_together(indices, 4 * smaller(shape.entries, 1 << 16));
  if (weights != nullptr) prefetch_together(weights, sizeof(Element) * smaller(shape.entries, 1 << 16));
  const u32 end = larger(smaller(range.y, shape.entries), 0);

  u32 next[UNROLL];
  const auto ask_for = [&](u32 first) {
#pragma unroll
    for (int i = 0; i < UNROLL; ++i)
      next[i] = first + i * sharing.sharers() < end ? __ldg(indices + first + i * sharing.sharers()) : ~0U;
  };
  float sums[REPEAT * VECTOR] = {};
  u32 entry = larger(range.x, 0) + static_cast<u32>(sharing.sharer());
  ask_for(entry);
  while (entry < end) {
    Vector<Element, VECTOR> lines[UNROLL][REPEAT] = {};
    Element scales[UNROLL];
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
      const bool valid = next[i] < shape.table_rows;
      const Element* from = table + u64{next[i]} * static_cast<u32>(shape.width) + column;
#pragma unroll
      for (int r = 0; r < REPEAT; ++r) {
        if (valid && (r == 0 || column + r * stride < shape.width))
          lines[i][r] = load_vector<VECTOR, true>(from + r * stride);
      }
      scales[i] = valid && weights != nullptr ? weights[entry + i * sharing.sharers()] : from_float<Element>(1);
    }
    entry += UNROLL * sharing.sharers();
    ask_for(entry);
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
#pragma unroll
      for (int j = 0; j < REPEAT * VECTOR; ++j) sums[j] += to_float(scales[i]) * lines[i][j / VECTOR][j % VECTOR];
    }
  }
  sharing.add_up(sums, shared);
  if (!exists || sharing.sharer() != 0) return;
#pragma unroll
  for (int r = 0; r < REPEAT; ++r) {
    if (r > 0 && column + r * stride >= shape.width) break;
    store_vector<VECTOR, true>(
        output + static_cast<i64>(row) * shape.width + column + r * stride,
        Vector<Element, VECTOR>::from(reinterpret_cast<const float(&)[VECTOR]>(sums[r * VECTOR])));
  }
}
