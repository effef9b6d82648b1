// A team of threads owns one task over one chunk of the result's columns. A task is a row or, in the balanced
// schedule, a segment of a long one. Blocks that run together have the same chunk, so they share it in the cache.
//
// Entries come in quads, which take one load for their columns and one for their values. A task's last quad is
// padded with zeros in a column that it has anyway.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/prefetch.cuh"
#include "kernels/sparse/sharers.cuh"

using Element = DTYPE;

struct Shape {
  int task_count, n, prefetched_quads, prefetched_dense;
};

// A whole row has no slot among the partial sums. A task that only fills the list has no row.
struct alignas(16) Task {
  int first_quad, end_quad, row, slot;
};

template <bool Narrow>
struct Quad {
  using Index = decltype(word_of < Narrow ? 2 : 4 > ());
  // As words, so that nothing waits for the load until a column is used.
  Vector<u32, sizeof(Index)> columns;
  Vector<Element, 4> values;

  DEVICE u32 column(int i) const {
    return Narrow ? columns.at[i / 2] >> (i % 2 * 16) & 0xFFFF : columns.at[i % sizeof(Index)];
  }
};

extern "C" __global__ void __launch_bounds__(512, 1)
    csr_spmm(const Task* tasks, const Quad<NARROW>::Index* columns, const Element* values, const Element* dense,
             Element* result, float* partials, const Sharing sharing, const Shape shape) {
  extern __shared__ float shared[];
  const int index = blockIdx.x * sharing.rows_per_block() + sharing.row_in_block();
  Task task{0, 0, -1, -1};
  if (index < shape.task_count) *reinterpret_cast<int4*>(&task) = __ldg(reinterpret_cast<const int4*>(tasks) + index);
  if (partials != nullptr) let_next_launch_start();
  prefetch_together(columns, shape.prefetched_quads * 4 * sizeof *columns);
  prefetch_together(values, shape.prefetched_quads * 4 * sizeof *values);
  prefetch_together(dense, shape.prefetched_dense);

  const int first_column = ((blockIdx.z * gridDim.y + blockIdx.y) * REPEAT * sharing.lanes() + sharing.lane()) * VECTOR;
  const char* starts[REPEAT];
#pragma unroll
  for (int r = 0; r < REPEAT; ++r)  // past the last column, a lane repeats it
    starts[r] =
        reinterpret_cast<const char*>(dense + smaller(first_column + r * sharing.lanes() * VECTOR, shape.n - VECTOR));
  const u32 pitch = shape.n * sizeof(Element);

  Quad<NARROW> next[UNROLL];
  const auto ask_for = [&](int first) {
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) {
      const u32 quad = first + i * sharing.sharers();
      next[i].columns = load_vector<sizeof *columns, true>(
          reinterpret_cast<const u32*>(columns + 4 * static_cast<u64>(smaller(quad, task.end_quad - 1))));
      next[i].values = {};
      if (quad < task.end_quad) next[i].values = load_vector<4, true>(values + 4 * static_cast<u64>(quad));
    }
  };
  float sums[REPEAT * VECTOR] = {};
  int quad = task.first_quad + sharing.sharer();
  if (quad < task.end_quad) ask_for(quad);
  while (quad < task.end_quad) {
    Vector<Element, VECTOR> lines[4 * UNROLL][REPEAT];
    float scales[4 * UNROLL];
#pragma unroll
    for (int i = 0; i < 4 * UNROLL; ++i) {
      scales[i] = next[i / 4].values[i % 4];
#pragma unroll
      for (int r = 0; r < REPEAT; ++r)
        lines[i][r] = load_vector<VECTOR, true>(
            reinterpret_cast<const Element*>(starts[r] + u64{next[i / 4].column(i % 4)} * pitch));
    }
    quad += UNROLL * sharing.sharers();
    ask_for(quad);
#pragma unroll
    for (int i = 0; i < 4 * UNROLL; ++i) {
#pragma unroll
      for (int j = 0; j < REPEAT * VECTOR; ++j) sums[j] += scales[i] * lines[i][j / VECTOR][j % VECTOR];
    }
  }

  sharing.add_up(sums, shared);
  if (task.row < 0 || sharing.sharer() != 0) return;
#pragma unroll
  for (int r = 0; r < REPEAT; ++r) {
    const int column = first_column + r * sharing.lanes() * VECTOR;
    const auto& own = reinterpret_cast<const float(&)[VECTOR]>(sums[r * VECTOR]);
    if (column >= shape.n) break;
    if (task.slot < 0) {
      store_vector(result + static_cast<i64>(task.row) * shape.n + column, own);
    } else {
      store_vector(partials + static_cast<i64>(task.slot) * shape.n + column, own);
    }
  }
}
