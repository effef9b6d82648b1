#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/sparse_conv3d/fields.hpp"
#include "kernels/sparse_conv3d/storage.hpp"

namespace foretune {
namespace {

const Runner& conv3d_runner() {
  static const Runner& instance = Runner::builtin("sparse_conv3d");
  return instance;
}

}  // namespace

Choice NeighbourMap::prepare(std::int64_t channels, std::int64_t filters, DataType dtype) const {
  return conv3d_runner().prepare(layer_problem(storage_->shape, channels, filters, dtype, 16));
}

void sparse_conv3d(const void* input, const void* weights, void* output, const NeighbourMap& map, std::int64_t channels,
                   std::int64_t filters, Stream stream, DataType dtype) {
  const NeighbourMap::Storage& lists = map.storage();
  if (lists.shape.outputs == 0) return;
  if (lists.shape.inputs == 0) {  // a transposed map can be so
    const std::size_t bytes = 2 * lists.shape.outputs * filters;
    return fill_bytes(address_of(output), 0, bytes, stream);
  }
  const std::array<const void*, 9> buffers = {
      input, weights, output, lists.order, lists.masks, lists.neighbours, lists.slots, lists.sources, lists.slot_masks};
  conv3d_runner().launch(layer_problem(lists.shape, channels, filters, dtype, common_alignment(buffers)), buffers,
                         stream);
}

}  // namespace foretune
