#include "foretune/runner.hpp"

#include <numeric>

#include "kernels/kernel.hpp"
#include "tests/support/gpu.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("a choice that no longer compiles gives way to the next, and then to the default", "[gpu]") {
  require_gpu();
  const Folder folder;
  const auto model = untrained_model(toy_spec());
  std::erase(model->configurations, Configuration{2, 0, 0});
  const Record problem = {{"rows", 3}, {"cols", 100}};
  const Choice first = Predictor(model, gpu_properties(0)).predict(problem);
  const auto launched_if = [&](const std::string& condition) {
    folder.write("row_sum.cu", concat("static_assert(", condition, ");\n",
                                      contents_of(source_file("tests/kernels/specs/row_sum.cu"))));
    const Runner runner(Kernel::read(folder.write("row_sum.toml", contents_of(toy_spec_file()))), {model});
    const Array matrix = Array::random(ElementType::fp32, 300, 1);
    Array sums = Array::blank(ElementType::fp32, 3);
    runner.launch({{"rows", 3}, {"cols", 100}}, {matrix.data(), sums.data()}, nullptr);
    CHECK(sums.fetch()[2] ==
          Approx(std::accumulate(matrix.values.begin() + 200, matrix.values.end(), 0.0)).margin(1e-4));
    return runner.prepare({{"rows", 3}, {"cols", 100}});
  };
  CHECK(launched_if("true").configuration() == first.configuration());
  const Choice next = launched_if(concat("THREADS != ", first["THREADS"], " || VECTOR != ", first["VECTOR"],
                                         " || ROWS_PER_BLOCK != ", first["ROWS_PER_BLOCK"]));
  CHECK(next.configuration() != first.configuration());
  CHECK(next.source() == Source::predicted);
  CHECK(launched_if("THREADS == 128 && VECTOR == 1 && ROWS_PER_BLOCK == 1").source() == Source::fallback);
}

}  // namespace foretune::testing
