#include "foretune/conv2d.hpp"

#include <array>

#include "foretune/runner.hpp"
#include "kernels/conv2d/fields.hpp"
#include "kernels/launch/alignment.hpp"

namespace foretune {
namespace {

const Runner& runner() {
  static const Runner& instance = Runner::builtin("conv2d");
  return instance;
}

auto problem_of(const Conv2dShape& shape, Conv2dDirection direction, const Conv2dEpilogue& epilogue,
                std::int64_t alignment) {
  constexpr std::array<std::string_view, 3> directions = {"forward", "backward_data", "backward_weights"};
  // ReLU has a field of its own.
  constexpr std::array<std::string_view, 5> activations = {"none", "none", "relu6", "silu", "gelu"};
  return size_fields<Field>(shape, Field{"dtype", to_string(shape.dtype)},
                            Field{"direction", directions.at(static_cast<std::size_t>(direction))},
                            Field{"bias", epilogue.bias != nullptr}, Field{"residual", epilogue.residual != nullptr},
                            Field{"relu", epilogue.relu || epilogue.activation == Conv2dActivation::relu},
                            Field{"activation", activations.at(static_cast<std::size_t>(epilogue.activation))},
                            Field{"alignment", alignment});
}

void convolve(Conv2dDirection direction, const void* source, const void* factor, void* result, const Conv2dShape& shape,
              Stream stream, const Conv2dEpilogue& epilogue = {}) {
  const std::array<const void*, 5> buffers = {source, factor, result, epilogue.bias, epilogue.residual};
  runner().launch(problem_of(shape, direction, epilogue, common_alignment(buffers)), buffers, stream);
}

}  // namespace

void conv2d(const void* input, const void* weights, void* output, const Conv2dShape& shape, Stream stream,
            const Conv2dEpilogue& epilogue) {
  if (shape.n != 0) convolve(Conv2dDirection::forward, input, weights, output, shape, stream, epilogue);
}

void conv2d_transposed(const void* input, const void* weights, void* output, const Conv2dShape& shape, Stream stream,
                       const Conv2dEpilogue& epilogue) {
  if (shape.n != 0) convolve(Conv2dDirection::backward_data, input, weights, output, shape, stream, epilogue);
}

void conv2d_backward_data(const void* output_gradient, const void* weights, void* input_gradient,
                          const Conv2dShape& shape, Stream stream) {
  conv2d_transposed(output_gradient, weights, input_gradient, shape, stream);
}

void conv2d_backward_weights(const void* input, const void* output_gradient, void* weight_gradient,
                             const Conv2dShape& shape, Stream stream) {
  convolve(Conv2dDirection::backward_weights, input, output_gradient, weight_gradient, shape, stream);
}

Choice prepare_conv2d(const Conv2dShape& shape, const Conv2dEpilogue& epilogue, Conv2dDirection direction) {
  return runner().prepare(problem_of(shape, direction, epilogue, 16));
}

}  // namespace foretune
