#include "foretune/conv1d.hpp"

#include <array>

#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"

namespace foretune {
namespace {

const Runner& conv1d_runner() {
  static const Runner& instance = Runner::builtin("conv1d");
  return instance;
}

auto problem_of(const Conv1dShape& shape, std::int64_t alignment) {
  return std::to_array<Field>({{"batch", shape.batch},
                               {"channels", shape.channels},
                               {"length", shape.length},
                               {"taps", shape.taps},
                               {"pad_left", shape.pad_left},
                               {"pad_right", shape.pad_right},
                               {"dtype", to_string(shape.dtype)},
                               {"alignment", alignment}});
}

}  // namespace

void conv1d(const void* input, const void* filters, void* output, const Conv1dShape& shape, Stream stream) {
  if (shape.batch == 0) return;
  conv1d_runner().launch(problem_of(shape, common_alignment(std::array<const void*, 2>{input, output})),
                         std::array<const void*, 3>{input, filters, output}, stream);
}

Choice prepare_conv1d(const Conv1dShape& shape) { return conv1d_runner().prepare(problem_of(shape, 16)); }

}  // namespace foretune
