#include "foretune/causal_conv1d.hpp"

#include <cmath>

#include "tests/support/gpu.hpp"

namespace foretune::testing {

TEST_CASE("causal_conv1d and its gradients match their definitions, on a slice in either layout", "[gpu]") {
  require_gpu(80);
  CausalConv1dShape shape{.batch = 3, .channels = 40, .length = GENERATE(2, 517), .silu = true};
  shape.channels_last = GENERATE(false, true);
  const std::int64_t line = shape.channels_last ? shape.channels : shape.length;
  const std::int64_t lines = shape.channels * shape.length / line;
  shape.pitch = line + GENERATE(0, 3, 16);
  const Array input = Array::random(ElementType::fp16, shape.batch * lines * shape.pitch, 1);
  const Array filters = Array::random(ElementType::fp16, shape.channels * shape.taps, 2);
  const Array biases = Array::random(ElementType::fp16, shape.channels, 3);
  const Array above = Array::random(ElementType::fp16, shape.batch * lines * line, 4);
  std::vector<Array> results;
  std::vector<std::vector<double>> expected;
  for (const Array* like : {&above, &above, &filters, &biases}) {
    results.push_back(Array::blank(ElementType::fp16, like->values.size()));
    expected.emplace_back(like->values.size());
  }
  causal_conv1d(input.data(), filters.data(), biases.data(), results[0].data(), shape);
  causal_conv1d_backward(input.data(), filters.data(), biases.data(), above.data(),
                         {results[1].data(), results[2].data(), results[3].data()}, shape);

  for (std::int64_t i = 0; i < std::ssize(above.values); ++i) {
    const std::int64_t time = shape.channels_last ? i / line % lines : i % line;
    const std::int64_t channel = shape.channels_last ? i % line : i / line % lines;
    const auto for_each_tap = [&](const auto& visit) {
      for (std::int64_t back = 0; back <= std::min(time, shape.taps - 1); ++back) {
        const std::int64_t packed = i - back * (shape.channels_last ? line : 1);
        visit((channel + 1) * shape.taps - 1 - back, packed, input.values[packed / line * shape.pitch + packed % line]);
      }
    };
    double sum = biases.values[channel];
    for_each_tap([&](std::int64_t tap, std::int64_t, double sample) { sum += filters.values[tap] * sample; });
    const double gate = 1 / (1 + std::exp(-sum));
    const double gradient = above.values[i] * gate * (1 + sum * (1 - gate));
    expected[0][i] = sum * gate;
    expected[3][channel] += gradient;
    for_each_tap([&](std::int64_t tap, std::int64_t packed, double sample) {
      expected[1][packed] += gradient * filters.values[tap];
      expected[2][tap] += gradient * sample;
    });
  }
  for (std::size_t i = 0; i < results.size(); ++i) CHECK(largest_error(results[i].fetch(), expected[i]) < 1e-3);
}

}  // namespace foretune::testing
