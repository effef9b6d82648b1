// The lists of a map that the weights' gradient reads.
#include <algorithm>

#include "kernels/sparse_conv3d/scenes.hpp"

namespace foretune {

void sparse_conv3d_weights_prepare(Hook& hook) {
  const HostMap& map = map_of_problem(hook);
  std::ranges::copy(map.table, hook.buffer<std::int32_t>("table").begin());
  const auto sources = hook.buffer<std::int32_t>("sources");
  const auto targets = hook.buffer<std::int32_t>("targets");
  const auto tap_starts = hook.buffer<std::int32_t>("tap_starts");
  for (const auto list : {sources, targets}) std::ranges::fill(list, -1);
  std::ranges::fill(tap_starts, 0);
  map.for_each_pair([&](const HostMap::Pair& pair) {
    sources[pair.slot] = pair.input;
    targets[pair.slot] = map.order[pair.row];
    if (pair.slot % voxel::slot_padding == 0)
      std::ranges::fill(tap_starts.subspan(pair.tap + 1), pair.slot + voxel::slot_padding);
  });
}

}  // namespace foretune
