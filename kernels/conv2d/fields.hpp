// A convolution's sizes under the names that its spec gives them.
#pragma once

#include <array>

#include "foretune/conv2d.hpp"

namespace foretune {

/// The sizes as pairs of a name and a value, followed by `more`.
template <typename Pair, typename... More>
auto size_fields(const Conv2dShape& shape, const More&... more) {
  return std::to_array<Pair>({{"n", shape.n},
                              {"c", shape.c},
                              {"h", shape.h},
                              {"w", shape.w},
                              {"k", shape.k},
                              {"r", shape.r},
                              {"s", shape.s},
                              {"pad_h", shape.pad_h},
                              {"pad_w", shape.pad_w},
                              {"stride_h", shape.stride_h},
                              {"stride_w", shape.stride_w},
                              {"dilation_h", shape.dilation_h},
                              {"dilation_w", shape.dilation_w},
                              {"groups", shape.groups},
                              more...});
}

}  // namespace foretune
