#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/sparse_conv3d/fields.hpp"
#include "kernels/sparse_conv3d/storage.hpp"

namespace foretune {

void sparse_conv3d_backward_weights(const void* input, const void* output_gradient, void* weight_gradient,
                                    const NeighbourMap& map, std::int64_t channels, std::int64_t filters, Stream stream,
                                    DataType dtype) {
  static const Runner& runner = Runner::builtin("sparse_conv3d_weights");
  const NeighbourMap::Storage& lists = map.storage();
  if (lists.shape.pairs == 0)
    return fill_bytes(address_of(weight_gradient), 0, 2 * filters * map.taps() * channels, stream);
  const std::array<const void*, 6> buffers = {input,         output_gradient, weight_gradient,
                                              lists.sources, lists.targets,   lists.tap_starts};
  runner.launch(layer_problem(lists.shape, channels, filters, dtype, common_alignment(buffers)), buffers, stream);
}

}  // namespace foretune
