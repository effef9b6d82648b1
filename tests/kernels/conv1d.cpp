#include "foretune/conv1d.hpp"

#include "tests/support/gpu.hpp"

namespace foretune::testing {

TEST_CASE("conv1d matches a double-precision convolution, also on sliced tensors", "[gpu]") {
  require_gpu(80);
  const Conv1dShape shape =
      GENERATE(Conv1dShape{2, 5, 1001, 4, 3, 0}, Conv1dShape{3, 1, 4096, 31}, Conv1dShape{1, 3, 77, 128, 100, 64});
  const std::size_t shift = GENERATE(0, 3);
  const Array input = Array::random(ElementType::fp16, shape.batch * shape.channels * shape.length, 1, shift);
  const Array filters = Array::random(ElementType::fp16, shape.channels * shape.taps, 2, shift);
  Array output = Array::blank(ElementType::fp16, shape.batch * shape.channels * shape.out_length(), 2 * shift);
  conv1d(input.data(), filters.data(), output.data(), shape);
  std::vector<double> expected(output.values.size());
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    const std::int64_t row = i / shape.out_length();
    for (std::int64_t tap = 0; tap < shape.taps; ++tap) {
      const std::int64_t x = i % shape.out_length() + tap - shape.pad_left;
      if (x >= 0 && x < shape.length)
        expected[i] += filters.values[row % shape.channels * shape.taps + tap] * input.values[row * shape.length + x];
    }
  }
  CHECK(largest_error(output.fetch(), expected) < 1e-3);
}

}  // namespace foretune::testing
