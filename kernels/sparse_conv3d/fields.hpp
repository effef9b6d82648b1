// A layer's problem, as map.toml declares it.
#pragma once

#include <array>

#include "foretune/gpu.hpp"
#include "kernels/sparse_conv3d/map_shape.hpp"

namespace foretune {

inline auto layer_problem(const MapShape& shape, std::int64_t channels, std::int64_t filters, DataType dtype,
                          std::int64_t alignment) {
  return std::to_array<Field>({{"c", channels},
                               {"k", filters},
                               {"inputs", shape.inputs},
                               {"outputs", shape.outputs},
                               {"pairs", shape.pairs},
                               {"tile_taps", shape.tile_taps},
                               {"filter", shape.window.filter},
                               {"stride", shape.window.stride},
                               {"dtype", to_string(dtype)},
                               {"alignment", alignment}});
}

}  // namespace foretune
