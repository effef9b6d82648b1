#include "kernels/sparse_conv3d/sort.hpp"

#include "kernels/launch/helpers.hpp"
#include "kernels/sparse_conv3d/sort_sizes.cuh"

namespace foretune {
namespace {

constexpr std::string_view sort_source = "kernels/sparse_conv3d/sort.cu";

Launch blocks_of(std::int64_t count, std::int64_t items, std::uint32_t threads) {
  return {0, {static_cast<std::uint32_t>((count + items - 1) / items)}, {threads}};
}

}  // namespace

void sum_prefixes(std::int32_t* numbers, std::int64_t count, Arena& arena, CUstream stream) {
  const Launch launch =
      blocks_of(count + 1, std::int64_t{sorting::scan_threads} * sorting::scan_items, sorting::scan_threads);
  auto* block_sums = arena.take<std::int32_t>(launch.grid.x);
  for (int writes = launch.grid.x == 1 ? 1 : 0; writes <= 1; ++writes)
    helper_kernel(sort_source, "sum_prefixes")
        .launch(launch, stream, numbers, static_cast<int>(count), block_sums, writes);
}

SortedKeys sort_keys(unsigned long long* keys, std::int64_t count, Arena& arena, CUstream stream) {
  SortedKeys from{keys, arena.take<std::int32_t>(count)};
  SortedKeys to{arena.take<unsigned long long>(count), arena.take<std::int32_t>(count)};
  helper_kernel(sort_source, "sort_runs")
      .launch(blocks_of(count, sorting::first_run, sorting::first_run / 2), stream, keys, from.positions,
              static_cast<int>(count));
  for (std::int64_t run = sorting::first_run; run < count; run *= sorting::ways, std::swap(from, to)) {
    helper_kernel(sort_source, "merge_runs")
        .launch(covering(count), stream, from.keys, from.positions, static_cast<int>(count), static_cast<int>(run),
                to.keys, to.positions);
  }
  return from;
}

}  // namespace foretune
