#include "foretune/conv2d.hpp"

#include <array>

#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"

namespace foretune {
namespace {

const Runner& runner() {
  static const Runner& instance = Runner::builtin("conv2d");
  return instance;
}

auto problem_of(const Conv2dShape& shape, const Conv2dEpilogue& epilogue, std::int64_t alignment) {
  return std::to_array<Field>({{"n", shape.n},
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
                               {"dtype", to_string(shape.dtype)},
                               {"bias", epilogue.bias != nullptr},
                               {"residual", epilogue.residual != nullptr},
                               {"relu", epilogue.relu},
                               {"alignment", alignment}});
}

}  // namespace

void conv2d(const void* input, const void* weights, void* output, const Conv2dShape& shape, Stream stream,
            const Conv2dEpilogue& epilogue) {
  if (shape.n == 0) return;
  const std::array<const void*, 5> buffers = {input, weights, output, epilogue.bias, epilogue.residual};
  runner().launch(problem_of(shape, epilogue, common_alignment(buffers)), buffers, stream);
}

Choice prepare_conv2d(const Conv2dShape& shape, const Conv2dEpilogue& epilogue) {
  return runner().prepare(problem_of(shape, epilogue, 16));
}

}  // namespace foretune
