// Adds up the segments of the rows that were cut, always in the same order.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/sparse/sharers.cuh"

// One that only fills the list has no segments.
struct alignas(16) CutRow {
  int row, first_slot, segments, unused;
};

extern "C" __global__ void __launch_bounds__(256)
    csr_spmm_add_segments(const CutRow* cut_rows, const float* partials, DTYPE* result, const Sharing sharing,
                          int count, int n) {
  __shared__ float shared[256 * SUM_VECTOR];
  const int index = blockIdx.x * sharing.rows_per_block() + sharing.row_in_block();
  const int column = ((blockIdx.z * gridDim.y + blockIdx.y) * sharing.lanes() + sharing.lane()) * SUM_VECTOR;
  const CutRow cut = index < count && column < n ? cut_rows[index] : CutRow{};
  float sums[SUM_VECTOR] = {};
  wait_for_previous_launch();
#pragma unroll 8
  for (int i = sharing.sharer(); i < cut.segments; i += sharing.sharers())
    add_vector(sums, load_vector<SUM_VECTOR>(partials + static_cast<i64>(cut.first_slot + i) * n + column));
  sharing.add_up(sums, shared);
  if (cut.segments > 0 && sharing.sharer() == 0) store_vector(result + static_cast<i64>(cut.row) * n + column, sums);
}
