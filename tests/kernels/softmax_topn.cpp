#include "foretune/softmax_topn.hpp"

#include <cmath>
#include <numeric>

#include "tests/support/gpu.hpp"

namespace foretune::testing {
namespace {

struct Best {
  std::vector<double> values;
  std::vector<double> indices;
};

Best best_on_gpu(const Array& logits, const SoftmaxTopnShape& shape, const Array* scores = nullptr) {
  Array values = Array::blank(ElementType::fp32, shape.rows * shape.n);
  Array indices = Array::blank(ElementType::int32, shape.rows * shape.n);
  softmax_topn(logits.data(), values.data<float>(), indices.data<std::int32_t>(), shape, nullptr,
               scores != nullptr ? scores->data<float>() : nullptr);
  return {values.fetch(), indices.fetch()};
}

}  // namespace

TEST_CASE("softmax_topn matches a sort in double precision", "[gpu]") {
  require_gpu(80);
  const std::int64_t beams = GENERATE(1, 3);
  const DataType dtype = GENERATE(DataType::fp32, DataType::fp16);
  const SoftmaxTopnShape shape{
      .rows = 2, .vocabulary = 5003, .n = 19, .beams = beams, .dtype = dtype, .log = true, .pitch = 5010};
  const Array logits = Array::random(element_type_of(dtype), shape.rows * beams * shape.pitch, 1, 1);
  const Array scores = Array::random(ElementType::fp32, shape.rows * beams, 2);
  Best expected;
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    std::vector<std::pair<double, double>> all;
    for (std::int64_t beam = row * beams; beam < (row + 1) * beams; ++beam) {
      const auto own = std::span(logits.values).subspan(beam * shape.pitch, shape.vocabulary);
      const double sum =
          std::accumulate(own.begin(), own.end(), 0.0, [](double so_far, double x) { return so_far + std::exp(x); });
      for (const double logit : own) all.emplace_back(std::log(sum) - logit - scores.values[beam], all.size());
    }
    std::sort(all.begin(), all.end());
    for (const auto& [cost, index] : std::span(all).first(shape.n)) {
      expected.values.push_back(-cost);
      expected.indices.push_back(index);
    }
  }
  const Best found = best_on_gpu(logits, shape, &scores);
  CHECK(found.indices == expected.indices);
  CHECK(largest_error(found.values, expected.values) < 1e-6);
}

TEST_CASE("softmax_topn gives ties to the lower index, and masked logits no probability", "[gpu]") {
  require_gpu(80);
  constexpr double masked = -HUGE_VAL;
  const Array logits(ElementType::fp32, {masked, 0.0, masked, -0.0, masked, masked, masked, masked});
  const Best found = best_on_gpu(logits, {.rows = 2, .vocabulary = 4, .n = 3});
  CHECK(found.indices == std::vector<double>{1, 3, 0, 0, 1, 2});
  CHECK(largest_error(found.values, {0.5, 0.5, 0, 0, 0, 0}) < 1e-6);
}

TEST_CASE("softmax_topn keeps its indices in range when logits are not numbers", "[gpu]") {
  require_gpu(80);
  const Array logits = Array::blank(ElementType::fp16, 1000);
  CHECK(best_on_gpu(logits, {.vocabulary = 1000, .n = 2, .dtype = DataType::fp16}).indices ==
        std::vector<double>{0, 1});
  CHECK_THAT(refusal([&] { best_on_gpu(logits, {.vocabulary = 5, .n = 6}); }), contains("above the vocabulary"));
}

}  // namespace foretune::testing
