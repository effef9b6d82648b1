// Specs that foretune makes of a CUDA file or a T1 file.

#include "datasets/text/json.hpp"
#include "kernels/kernel.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/toml/read_spec.hpp"
#include "tests/support/command.hpp"
#include "tuner/drafts/python_expression.hpp"
#include "tuner/target.hpp"

namespace foretune::testing {
namespace {

using tuner::PythonExpression;

constexpr const char* smooth_t1 = R"json({
  "ConfigurationSpace": {
    "TuningParameters": [
      {"Name": "block_size_x", "Type": "int", "Values": "[16] + list(range(32, 128+1, 32))", "Default": 16},
      {"Name": "items", "Type": "int", "Values": "[2**i for i in range(3)]", "Default": [4]},
      {"Name": "taps", "Type": "int", "Values": "[5]"}],
    "Conditions": [{"Parameters": ["block_size_x", "items"], "Expression": "64 < block_size_x * items <= 256 or items == 1"}]},
  "KernelSpecification": {
    "Language": "CUDA", "KernelName": "smooth", "KernelFile": "smooth.cu", "CompilerOptions": ["-std=c++11"],
    "LocalSize": {"X": "block_size_x"}, "GlobalSize": {"X": "7"}, "ProblemSize": [1000], "GridDivX": ["block_size_x", "items"],
    "Arguments": [
      {"Name": "out", "Type": "float", "MemoryType": "Vector", "AccessType": "WriteOnly", "FillType": "Constant", "FillValue": 0.0, "Size": 1000},
      {"Name": "in", "Type": "float", "MemoryType": "Vector", "FillType": "Random", "Size": "ProblemSize[0] + max(taps) - 1"},
      {"Name": "filter", "Type": "float", "MemoryType": "Symbol", "FillType": "Random", "Size": "max(taps)"},
      {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 1000.0}]}})json";

constexpr const char* smooth_source = R"(__constant__ float filter[taps];
  __global__ void smooth(float* out, const float* in, int n) {
    for (int j = 0, i = blockIdx.x * items * block_size_x + threadIdx.x; j < items && i < n; ++j, i += block_size_x)
      for (int t = 0; t < taps; ++t) out[i] += in[i + t] * filter[t];
  })";

}  // namespace

TEST_CASE("Python's lists have the values that Python gives them") {
  const auto [text, values] = GENERATE(
      table<std::string, std::string>({{"[128+64*i for i in range(3)]", "[128,192,256]"},
                                       {"list(range(8, 0, -3)) + [2**-1, -7 // 2, -7 % 2]", "[8,5,2,0.5,-4,1]"},
                                       {"[i for i in (1, 2, 3, 4) if not i % 2]", "[2,4]"},
                                       {"['a', \"b\", True, 1e-3,]", R"(["a","b",1,0.001])"}}));
  CHECK(to_json(tuner::python_value(PythonExpression::parse(text), {})) == values);
}

TEST_CASE("Python's conditions mean the same in a spec") {
  const auto [text, count] =
      GENERATE(table<std::string, std::size_t>({{"2 <= a < b", 3},
                                                {"a % (b / 2) == 0", 11},
                                                {"(a - b) // 2 == -1", 5},
                                                {"(a - b) % 3 == 2", 5},
                                                {"not (a == 1 and b == 1) and a in [1, 2]", 7},
                                                {"2**a > b**2", 7},
                                                {"a == max(b) if b not in (1, 2) else min(a, b) == 2", 5}}));
  const Document values = Document::Array{1, 2, 3, 4};
  const std::string rule = tuner::spec_expression(PythonExpression::parse(text), {{"a", values}, {"b", values}}, {});
  const auto spec = parse_spec(
      concat("name = 'k'\nparameters = { a = [1, 2, 3, 4], b = [1, 2, 3, 4] }\nrules.r = '", rule, "'"), "k");
  Evaluator evaluator(*spec, Device::named("h100"));
  CHECK(valid_configurations(evaluator).size() == count);
}

TEST_CASE("a T1 file is a spec") {
  const Folder folder;
  folder.write("smooth.cu", smooth_source);
  const std::string file = folder.write("smooth.json", smooth_t1);
  CHECK(json_of({"lint", file})["valid"]["max"].integer() == 10);
  json_of({"init", file});
  for (const Kernel& kernel : {tuner::Target(file, {}).runnable(), Kernel::read(folder / "smooth.toml")}) {
    Evaluator evaluator(*kernel.spec, Device::named("h100"));
    // The file's own default breaks its condition.
    CHECK(describe(*kernel.spec, default_configuration(evaluator).value()) == "block_size_x=16 items=1 taps=5");
    CHECK(evaluator.launches().at(0).grid.x == 63);
    CHECK(evaluator.integer(kernel.spec->arguments.at(1).buffer()->size) == 1004);
    CHECK(kernel.spec->arguments.at(2).variable == "filter");
  }
  const auto complaint_with = [&](const std::string& from, const std::string& to) {
    return complaint_of({"lint", folder.write("bad.json", replaced(smooth_t1, from, to))});
  };
  CHECK_THAT(complaint_with("\"CUDA\"", "\"OpenCL\""), contains("only CUDA"));
  CHECK_THAT(complaint_with("[5]", "sorted([5])"), contains("'sorted' is not supported"));
  CHECK_THAT(complaint_with("[5]", "range(10**9)"), contains("at most 4096"));
  CHECK_THAT(complaint_with("items == 1", "item == 1"), contains("bad.json") && contains("unknown name 'item'"));
  CHECK_THAT(complaint_with("\"Random\"", "\"Script\""), contains("FillType"));
}

TEST_CASE("the draft of a plain kernel passes lint as it is, and replaces no file") {
  const Folder folder;
  const std::string file = folder.write("axpy.cu", R"(// __global__ void old(int x) {}
    extern "C" __global__ void axpy(const float* __restrict__ x, float *y, float a, unsigned int n) {
      const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += a * x[i];
    })");
  CHECK_THAT(run({"init", file}).out, contains("problem.n: give the range"));
  CHECK_THAT(contents_of(folder / "axpy.toml"),
             contains(R"(y = { type = "fp32", size = "n", role = "inout" })") && !contains("nvcc"));
  CHECK(json_of({"lint", folder / "axpy.toml"})["valid"]["max"].integer() == 5);
  CHECK_THAT(complaint_of({"init", file}), contains("exists"));
  CHECK_THAT(complaint_of({"init", folder.write("empty.cu", "int x;")}), contains("no __global__"));
}

TEST_CASE("the draft of a whole program has its templates, macros and variables, and says what is left") {
  const Folder folder;
  const Words init = {"init", source_file("tests/kernels/specs/program.cu"), "--out", folder / "program.toml"};
  CHECK_THAT(complaint_of(init + Words{"--function", "weighted_sum"}), contains("program::weighted_sums"));
  CHECK_THAT(to_json(json_of(init)["todo"]),
             contains("parameters.Threads: list the values") && contains("launch.block: give"));
  CHECK_THAT(contents_of(folder / "program.toml"),
             contains("compiler = \"nvcc\"") && contains("ITEMS = [4]") &&
                 contains("program::weighted_sums<Threads>") &&
                 contains(R"toml(weights = { type = "fp32", variable = "program::weights", size = "(4)" })toml") &&
                 contains(R"(sums = { type = "fp32", size = "cols", role = "out" })"));
  CHECK_THAT(complaint_of({"lint", folder / "program.toml"}), contains("Threads"));
}

TEST_CASE("braces in a kernel's attributes do not hide it, and a namespace in capitals is no macro") {
  const Folder folder;
  const std::string file = folder.write("a.cu", R"(template <int N> __global__ static
    __launch_bounds__(decltype(size(Threads{}))::value) void fill(float* x, Tag tag = {}) { x[0] = MATH::one * SCALE; })");
  CHECK(json_of({"init", file})["function"].text() == "fill");
  CHECK_THAT(contents_of(folder / "a.toml"), contains("SCALE = []") && contains("fill<N>") && !contains("MATH"));
}

}  // namespace foretune::testing
