#include "foretune/conv2d.hpp"

#include <chrono>
#include <cmath>
#include <numbers>

#include "collector/repeats.hpp"
#include "foretune/runner.hpp"
#include "kernels/launch/function.hpp"
#include "tests/support/gpu.hpp"

namespace foretune::testing {
namespace {

struct Convolution {
  explicit Convolution(const Conv2dShape& of, std::size_t shift = 0)
      : shape(of),
        type(of.dtype == DataType::fp16 ? ElementType::fp16 : ElementType::bf16),
        input(Array::random(type, of.n * of.h * of.w * of.c, 1, shift)),
        weights(Array::random(type, of.k * of.r * of.s * of.c / of.groups, 2, shift)),
        output(Array::blank(type, of.n * of.out_h() * of.out_w() * of.k, shift)) {}

  // Calls `visit` with the positions in input, weights and output of each product.
  void for_each_product(const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& visit) const {
    const std::int64_t channels = shape.c / shape.groups;
    const std::int64_t depth = shape.r * shape.s * channels;
    for (std::int64_t out = 0; out < std::ssize(output.values); ++out) {
      const std::int64_t filter = out % shape.k;
      const std::int64_t line = out / shape.k / shape.out_w();
      for (std::int64_t tap = 0; tap < shape.r * shape.s; ++tap) {
        const std::int64_t y = line % shape.out_h() * shape.stride_h - shape.pad_h + tap / shape.s * shape.dilation_h;
        const std::int64_t x =
            out / shape.k % shape.out_w() * shape.stride_w - shape.pad_w + tap % shape.s * shape.dilation_w;
        if (y < 0 || y >= shape.h || x < 0 || x >= shape.w) continue;
        const std::int64_t in = ((line / shape.out_h() * shape.h + y) * shape.w + x) * shape.c +
                                filter / (shape.k / shape.groups) * channels;
        for (std::int64_t c = 0; c < channels; ++c) visit(in + c, filter * depth + tap * channels + c, out);
      }
    }
  }

  std::vector<double> expected() const {
    std::vector<double> sums(output.values.size());
    for_each_product([&](auto in, auto weight, auto out) { sums[out] += input.values[in] * weights.values[weight]; });
    return sums;
  }

  double tolerance() const { return type == ElementType::fp16 ? 1e-3 : 8e-3; }

  Conv2dShape shape;
  ElementType type;
  Array input;
  Array weights;
  Array output;
};

const std::vector<Conv2dShape> awkward_shapes = {
    {.n = 1, .c = 1, .h = 1, .w = 1, .k = 1},
    {.n = 2, .c = 3, .h = 19, .w = 23, .k = 17, .r = 7, .s = 7, .pad_h = 3, .pad_w = 3, .stride_h = 2, .stride_w = 2},
    {.n = 3, .c = 72, .h = 9, .w = 5, .k = 40, .r = 3, .s = 2, .pad_h = 4, .stride_w = 3, .dilation_h = 2},
    {.n = 1, .c = 520, .h = 5, .w = 5, .k = 24, .r = 3, .s = 3, .pad_h = 1, .pad_w = 1, .dtype = DataType::bf16},
    {.n = 2, .c = 48, .h = 11, .w = 7, .k = 36, .r = 3, .s = 3, .pad_w = 1, .groups = 6},
    {.n = 2, .c = 40, .h = 13, .w = 9, .k = 40, .r = 5, .s = 5, .pad_h = 2, .pad_w = 2, .groups = 40},
    {.n = 4,
     .c = 64,
     .h = 33,
     .w = 31,
     .k = 136,
     .r = 3,
     .s = 3,
     .pad_h = 1,
     .pad_w = 1,
     .stride_h = 2,
     .stride_w = 2}};

}  // namespace

TEST_CASE("conv2d matches a double-precision convolution, also on sliced tensors", "[gpu]") {
  require_gpu(80);
  for (std::size_t i = 0; i < 2 * awkward_shapes.size(); ++i) {
    INFO("case " << i);
    Convolution each(awkward_shapes[i / 2], i % 2);
    conv2d(each.input.data(), each.weights.data(), each.output.data(), each.shape);
    CHECK(largest_error(each.output.fetch(), each.expected()) < each.tolerance());
  }
}

TEST_CASE("conv2d fuses bias, a residual in place and ReLU", "[gpu]") {
  require_gpu(80);
  for (const Conv2dShape& shape : awkward_shapes) {
    Convolution each(shape);
    const Array bias = Array::random(each.type, shape.k, 3);
    each.output = Array::random(each.type, each.output.values.size(), 4);
    std::vector<double> expected = each.expected();
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = std::max(expected[i] + bias.values[i % shape.k] + each.output.values[i], 0.0);
    conv2d(each.input.data(), each.weights.data(), each.output.data(), shape, nullptr,
           {bias.data(), each.output.data(), true});
    CHECK(largest_error(each.output.fetch(), expected) < each.tolerance());
  }
}

TEST_CASE("conv2d applies each activation after the bias and the residual", "[gpu]") {
  require_gpu(80);
  const auto [activation, exact] = GENERATE(table<Conv2dActivation, double (*)(double)>(
      {{Conv2dActivation::relu, [](double x) { return std::max(x, 0.0); }},
       {Conv2dActivation::relu6, [](double x) { return std::clamp(x, 0.0, 6.0); }},
       {Conv2dActivation::silu, [](double x) { return x / (1 + std::exp(-x)); }},
       {Conv2dActivation::gelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }}}));
  for (const Conv2dShape& shape : {awkward_shapes[2], awkward_shapes[5]}) {
    Convolution each(shape);
    const Array bias = Array::random(each.type, shape.k, 3);
    const Array residual = Array::random(each.type, each.output.values.size(), 4);
    std::vector<double> expected = each.expected();
    REQUIRE(std::ranges::max(expected) > 7);
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = exact(expected[i] + bias.values[i % shape.k] + residual.values[i]);
    conv2d(each.input.data(), each.weights.data(), each.output.data(), shape, nullptr,
           {.bias = bias.data(), .residual = residual.data(), .activation = activation});
    CHECK(largest_error(each.output.fetch(), expected) < 4 * each.tolerance());
  }
}

TEST_CASE("conv2d's transpose takes a bias for each of its output's channels", "[gpu]") {
  require_gpu(80);
  for (const Conv2dShape& shape : {awkward_shapes[1], awkward_shapes[6]}) {
    const Convolution each(shape);
    const Array input = Array::random(each.type, each.output.values.size(), 5);
    const Array bias = Array::random(each.type, shape.c, 3);
    Array output = Array::blank(each.type, each.input.values.size());
    std::vector<double> expected(output.values.size());
    each.for_each_product(
        [&](auto in, auto weight, auto out) { expected[in] += input.values[out] * each.weights.values[weight]; });
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = std::max(expected[i] + bias.values[i % shape.c], 0.0);
    conv2d_transposed(input.data(), each.weights.data(), output.data(), shape, nullptr,
                      {.bias = bias.data(), .relu = true});
    CHECK(largest_error(output.fetch(), expected) < each.tolerance());
  }
}

TEST_CASE("timing conv2d's top few on the caller's buffers leaves a residual in place right", "[gpu]") {
  require_gpu(80);
  Runner::builtin("conv2d").set_options({.top = 4});
  Convolution each({.n = 3, .c = 88, .h = 17, .w = 15, .k = 72});
  each.output = Array::random(each.type, each.output.values.size(), 4);
  std::vector<double> expected = each.expected();
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] += each.output.values[i];
  const Conv2dEpilogue in_place{.residual = each.output.data()};
  conv2d(each.input.data(), each.weights.data(), each.output.data(), each.shape, nullptr, in_place);
  CHECK(prepare_conv2d(each.shape, in_place).source() == Source::measured);
  Runner::builtin("conv2d").set_options({});
  CHECK(largest_error(each.output.fetch(), expected) < each.tolerance());
}

TEST_CASE("conv2d's first call can be captured into a graph, workspace and all", "[gpu]") {
  require_gpu(80);
  Runner::builtin("conv2d").set_options({.pinned = {{"REDUCE", "workspace"}}});
  Convolution each({.n = 1, .c = 512, .h = 4, .w = 4, .k = 32, .r = 3, .s = 3});
  const OwnedStream stream = make_stream();
  const OwnedGraph graph = capture_graph(stream.get(), [&] {
    conv2d(each.input.data(), each.weights.data(), each.output.data(), each.shape, stream.get());
  });
  CHECK(prepare_conv2d(each.shape).workspace_bytes() > 0);
  Runner::builtin("conv2d").set_options({});
  for (int replay = 0; replay < 3; ++replay) check(cuda().cuGraphLaunch(graph.get(), stream.get()), "replaying");
  CHECK(largest_error(each.output.fetch(stream.get()), each.expected()) < each.tolerance());
}

TEST_CASE("conv2d's gradients match double-precision ones", "[gpu]") {
  require_gpu(80);
  for (const Conv2dShape& shape : awkward_shapes) {
    Convolution each(shape);
    const Array above = Array::random(each.type, each.output.values.size(), 5);
    Array of_input = Array::blank(each.type, each.input.values.size());
    Array of_weights = Array::blank(each.type, each.weights.values.size());
    conv2d_backward_data(above.data(), each.weights.data(), of_input.data(), shape);
    conv2d_backward_weights(each.input.data(), above.data(), of_weights.data(), shape);
    std::vector<double> expected_input(of_input.values.size());
    std::vector<double> expected_weights(of_weights.values.size());
    each.for_each_product([&](auto in, auto weight, auto out) {
      expected_input[in] += above.values[out] * each.weights.values[weight];
      expected_weights[weight] += above.values[out] * each.input.values[in];
    });
    CHECK(largest_error(of_input.fetch(), expected_input) < each.tolerance());
    CHECK(largest_error(of_weights.fetch(), expected_weights) < each.tolerance());
  }
}

TEST_CASE("a repeated conv2d call costs the host less than two bare launches", "[gpu][figures]") {
  require_gpu(80);
  using Clock = std::chrono::steady_clock;
  const auto since_us = [](Clock::time_point start) {
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  };
  const OwnedStream stream = make_stream();
  const auto call_us = [&](const std::function<void()>& call) {
    constexpr int calls = 100;
    std::vector<double> samples;
    for (int round = 0; round < 51; ++round) {
      check(cuda().cuStreamSynchronize(stream.get()), "waiting");
      const auto start = Clock::now();
      for (int i = 0; i < calls; ++i) call();
      samples.push_back(since_us(start) / calls);
    }
    return median(samples);
  };
  const auto empty = SourceFile::read("", "empty.cu", [](const auto&) { return "__global__ void empty(int*) {}"; });
  const Function bare(compile(empty, {"empty.cu", "empty"}, gpu_properties(0).architecture), gpu_properties(0));

  for (const Conv2dShape& shape : {Conv2dShape{.c = 256, .h = 14, .w = 14, .k = 64},
                                   {.n = 8, .c = 128, .h = 28, .w = 28, .k = 128, .r = 3, .s = 3}}) {
    const Convolution each(shape);
    const auto start = Clock::now();
    const Choice choice = prepare_conv2d(shape);
    const double first_us = since_us(start);
    const double own_us =
        call_us([&] { conv2d(each.input.data(), each.weights.data(), each.output.data(), shape, stream.get()); });
    const double bare_us = call_us([&] { bare.launch({}, stream.get(), nullptr); });
    WARN(choice.value("SCHEDULE").text() << ": first " << first_us / 1000 << " ms, repeated " << own_us << " us, bare "
                                         << bare_us << " us");
    CHECK(own_us < 2 * bare_us);
  }
}

}  // namespace foretune::testing
