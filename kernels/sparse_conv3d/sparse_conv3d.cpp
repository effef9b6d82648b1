#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/sparse_conv3d/storage.hpp"

namespace foretune {
namespace {

const Runner& conv3d_runner() {
  static const Runner& instance = Runner::builtin("sparse_conv3d");
  return instance;
}

auto layer_problem(const MapShape& shape, std::int64_t channels, std::int64_t filters, std::int64_t alignment) {
  return std::to_array<Field>({{"c", channels},
                               {"k", filters},
                               {"inputs", shape.inputs},
                               {"outputs", shape.outputs},
                               {"pairs", shape.pairs},
                               {"tile_taps", shape.tile_taps},
                               {"filter", shape.window.filter},
                               {"stride", shape.window.stride},
                               {"alignment", alignment}});
}

}  // namespace

Choice NeighbourMap::prepare(std::int64_t channels, std::int64_t filters) const {
  return conv3d_runner().prepare(layer_problem(storage_->shape, channels, filters, 16));
}

void sparse_conv3d(const void* input, const void* weights, void* output, const NeighbourMap& map, std::int64_t channels,
                   std::int64_t filters, Stream stream) {
  const NeighbourMap::Storage& lists = *map.storage_;
  if (lists.shape.outputs == 0) return;
  const std::array<const void*, 9> buffers = {
      input, weights, output, lists.order, lists.masks, lists.neighbours, lists.slots, lists.sources, lists.slot_masks};
  conv3d_runner().launch(layer_problem(lists.shape, channels, filters, common_alignment(buffers)), buffers, stream);
}

}  // namespace foretune
