#include "kernels/sparse_conv3d/sort.hpp"

#include "kernels/launch/helpers.hpp"

namespace foretune {
namespace {

constexpr std::string_view sort_source = "kernels/sparse_conv3d/sort.cu";

Launch blocks_of(std::int64_t count, std::int64_t items, std::uint32_t threads) {
  return {0, {static_cast<std::uint32_t>((count + items - 1) / items)}, {threads}};
}

}  // namespace

void sum_prefixes(std::int32_t* numbers, std::int64_t count, Arena& arena, CUstream stream) {
  const Launch launch = blocks_of(count + 1, 2048, 256);
  auto* block_sums = arena.take<std::int32_t>(launch.grid.x);
  for (int writes = launch.grid.x == 1 ? 1 : 0; writes <= 1; ++writes)
    helper_kernel(sort_source, "sum_prefixes")
        .launch(launch, stream, numbers, static_cast<int>(count), block_sums, writes);
}

SortedKeys sort_keys(unsigned long long* keys, std::int64_t count, int bits, Arena& arena, CUstream stream) {
  const Launch launch = blocks_of(count, 512, 32);
  SortedKeys from{keys, arena.take<std::int32_t>(count)};
  SortedKeys to{arena.take<unsigned long long>(count), arena.take<std::int32_t>(count)};
  auto* places = arena.take<std::int32_t>(256 * std::int64_t{launch.grid.x} + 1);
  for (int shift = 0; shift < bits; shift += 8, std::swap(from, to)) {
    for (const int moves : {0, 1}) {
      helper_kernel(sort_source, "sort_by_digit")
          .launch(launch, stream, from.keys, shift == 0 ? nullptr : from.positions, static_cast<int>(count), shift,
                  places, moves, to.keys, to.positions);
      if (moves == 0) sum_prefixes(places, 256 * std::int64_t{launch.grid.x}, arena, stream);
    }
  }
  return from;
}

}  // namespace foretune
