// Sources that were not written for foretune.

#include "collector/builds.hpp"
#include "collector/sampling.hpp"
#include "foretune/runner.hpp"
#include "kernels/compile/overrides.hpp"
#include "predictor/space/enumerate.hpp"
#include "tests/support/cache.hpp"
#include "tests/support/command.hpp"
#include "tests/support/gpu.hpp"

namespace foretune::testing {
namespace {

std::string program_spec() { return source_file("tests/kernels/specs/program.toml"); }

void require_nvcc() {
  if (!refusal([] { compiler_version(Compiler::nvcc); }).empty()) SKIP("there is no nvcc");
}

constexpr const char* fill_spec = R"(name = "fill"
  source = "fill.cu"
  problem.count = { min = 100, max = 1000 }
  parameters.TILE = [32, 64]
  default.TILE = 32
  launch = { grid = [1], block = [32] }
  arguments.x = { type = "fp32", size = "count", role = "out" }
)";

// The binary of its last configuration.
Binary last_binary_of(const std::string& spec_file) {
  const Kernel kernel = Kernel::read(spec_file);
  Evaluator evaluator(*kernel.spec, Device::named("h100"));
  evaluator.set_problem({{500}});
  evaluator.set_configuration(valid_configurations(evaluator).back());
  const Unit unit = units_of(kernel, evaluator).front();
  return compile(kernel.sources.at(unit.source), unit, 90);
}

}  // namespace

TEST_CASE("nvcc compiles a whole program's instances together, and blames only the one that fails") {
  require_nvcc();
  const Kernel kernel = Kernel::read(program_spec());
  const Device device = Device::named("h100");
  Evaluator evaluator(*kernel.spec, device);
  for (const ListedProblem& listed : sample_problems(kernel, device, 20, 0))
    CHECK(listed.problem.values[1].integer() % 4 == 0);
  evaluator.set_problem({{5, 33}});
  CHECK_THAT(refusal([&] { evaluator.check_problem({{5, 33}}); }), contains("cols must be a multiple of 4"));
  evaluator.set_problem({{5, 32}});

  Builds builds(kernel, 90, {.jobs = 1});
  builds.set_deadline(std::chrono::steady_clock::now());
  const std::vector<Configuration> all = valid_configurations(evaluator);
  CHECK_THROWS_AS(builds.build(evaluator, all), OutOfTime);
  builds.set_deadline(never);
  const std::vector<BuiltCandidate> built = builds.build(evaluator, all);
  CHECK_THAT(built.at(1).failure.detail, contains("not this one") && contains("program.cu(18)"));
  for (const std::size_t i : {0, 2}) {
    REQUIRE(built[i].failure.outcome == Outcome::ok);
    std::map<std::string, std::uint64_t> sizes;
    for (const VariableFacts& variable : built[i].builds[0]->facts.variables) sizes[variable.name] = variable.bytes;
    CHECK((sizes["program::weights"] == 16 && sizes["program::scale"] == 4 && sizes["program::first_sums"] == 8));
  }
  CHECK(built[0].builds[0]->facts.code_hash != built[2].builds[0]->facts.code_hash);
}

TEST_CASE("a binary that compiles far more slowly than the others is dropped, and not blamed") {
  const Folder folder;
  const CacheIn cache(folder / "cache");  // a cached binary would not show what is usual
  folder.write("fill.cu", R"(__global__ void fill(float* x) {
    #pragma unroll
    for (int i = 0; i < (TILE == 64 ? 300 : 1); ++i) {
      #pragma unroll
      for (int j = 0; j < (TILE == 64 ? 300 : 1); ++j) x[i] += sinf(x[j]);
    } })");
  const Kernel kernel = Kernel::read(folder.write("fill.toml", fill_spec));
  const Device device = Device::named("h100");
  Evaluator evaluator(*kernel.spec, device);
  evaluator.set_problem({{500}});
  std::vector<ProblemAndConfiguration> pairs;
  for (const Configuration& configuration : valid_configurations(evaluator))
    pairs.emplace_back(Problem{{500}}, configuration);
  Builds builds(kernel, 90, {.jobs = 2});
  builds.set_patience(0);
  builds.build_ahead(device, pairs);
  REQUIRE(builds.all().size() == 1);
  CHECK_THAT(builds.all().begin()->first, contains("TILE 32"));
}

TEST_CASE("NVRTC takes the usual headers, and names the remedy for host code") {
  const Folder folder;
  const std::string spec = folder.write("fill.toml", fill_spec);
  const std::string kernel = "__global__ void fill(float* x) { x[0] = TILE; }\n";
  folder.write("fill.cu", R"(#include <assert.h>
    #include <float.h>
    #include <limits.h>
    #include <math.h>
    #include <stdint.h>
    #include <stdio.h>
    #include <cstdint>
    #include <limits>
    __global__ void fill(float* x) {
      assert(x != nullptr);
      const uint32_t a = INT_MAX;
      const std::int64_t b = std::numeric_limits<int16_t>::max();
      x[0] = fminf(FLT_MAX, M_PI * a * b) + std::sqrt(x[1]) + INFINITY;
    })");
  CHECK_THAT(last_binary_of(spec).first_error(), Catch::Matchers::Equals(""));
  for (const char* host : {"#include <vector>\n", "int main() { fill<<<1, 1>>>(nullptr); cudaDeviceReset(); }"}) {
    folder.write("fill.cu", kernel + host);
    CHECK_THAT(last_binary_of(spec).first_error(), contains("compiler = \"nvcc\""));
  }
}

TEST_CASE("a parameter prevails over the value that the source fixes") {
  const Folder folder;
  const std::string setting =
      GENERATE("#define TILE 16", "constexpr int TILE = 16;", "#ifndef TILE\n#define TILE \\\n 16\n#endif");
  folder.write("fill.cu", setting + "\nstatic_assert(TILE == 64);\n__global__ void fill(float* x) { x[0] = TILE; }");
  CHECK_THAT(last_binary_of(folder.write("fill.toml", fill_spec)).first_error(), Catch::Matchers::Equals(""));
}

TEST_CASE("include folders and -D flags reach the compiler, and a header counts as source") {
  const Folder folder;
  std::filesystem::create_directories(folder / "library/parts");
  folder.write("library/parts/size.h", "constexpr int size = FACTOR * 3;");
  folder.write("fill.cu",
               "#include <parts/size.h>\nstatic_assert(size == 6);\n__global__ void fill(float* x) { x[0] = 1; }");
  const std::string keys =
      GENERATE("include = ['library']\nflags = ['-DFACTOR=2']\n", "flags = ['-Ilibrary', '-D FACTOR=2', '-O3']\n");
  const std::string spec = folder.write("fill.toml", keys + fill_spec);
  CHECK_THAT(last_binary_of(spec).first_error(), Catch::Matchers::Equals(""));
  const std::string hash = Kernel::read(spec).source_hash();
  folder.write("library/parts/size.h", "constexpr int size = FACTOR * 4;");
  CHECK(Kernel::read(spec).source_hash() != hash);
  CHECK_THAT(last_binary_of(spec).first_error(), contains("static assertion"));

  const auto refusal_of = [&](const std::string& first) {
    return refusal([&] { Kernel::read(folder.write("bad.toml", first + fill_spec)); });
  };
  CHECK_THAT(refusal_of("include = ['elsewhere']\n"), contains("no folder"));
  CHECK_THAT(refusal_of("flags = ['-DA=1; int b']\n"), contains("-DNAME=VALUE"));
  CHECK_THAT(refusal_of("flags = ['-DTILE=8']\n"), contains("named TILE too"));
}

TEST_CASE("lint warns of a field that the preprocessor cannot see, and refuses a variable that does not fit") {
  const Folder folder;
  folder.write("fill.cu",
               "__constant__ float taps[8];\n#if count > 500\n#endif\n__global__ void fill(float* x) { x[0] = "
               "taps[threadIdx.x]; }");
  const auto lint = [&](const std::string& more) {
    return Words{"lint", folder.write("fill.toml", fill_spec + more), "--samples", "1"};
  };
  CHECK_THAT(run(lint("")).err, contains("fill.cu:2: the preprocessor tests count"));
  CHECK(source_warnings(Kernel::read(lint("defines.count = 'count'")[1])).empty());
  CHECK_THAT(complaint_of(lint("arguments.taps = { type = 'fp32', size = 9, variable = true }")),
             contains("taps has 32 bytes"));
  CHECK_THAT(complaint_of(lint("arguments.tips = { type = 'fp32', size = 8, variable = true }")),
             contains("no source has a variable"));
}

TEST_CASE("a whole program's kernel is measured and launched, with its variables filled and read",
          "[gpu][as_written]") {
  require_gpu();
  require_nvcc();
  const Folder folder;
  const Document report = json_of({"collect", program_spec(), "--db", folder / "a.db", "--samples", "4"});
  CHECK(report["outcomes"]["ok"].integer() == 8);
  CHECK(report["outcomes"]["compile_error"].integer() == 4);

  const Runner runner(Kernel::read(program_spec()), {});
  const Array matrix(ElementType::fp32, std::vector<double>(96, 1));
  Array sums = Array::blank(ElementType::fp32, 3);
  Array first_sums = Array::blank(ElementType::fp32, 2);
  for (const double weight : {6, 10}) {
    const Array weights(ElementType::fp32, {1, 2, 3, weight});
    runner.launch({{"rows", 3}, {"cols", 32}}, {matrix.data(), sums.data(), weights.data(), first_sums.data()},
                  nullptr);
    CHECK(sums.fetch()[2] == Approx((6 + weight) / 4));
    CHECK(first_sums.fetch()[1] == Approx((6 + weight) / 4));
  }
}

TEST_CASE("a space of over a million configurations gives a model within a budget", "[gpu][as_written]") {
  require_gpu();
  const Folder folder;
  const Document tuned = json_of({"tune", source_file("examples/matmul/matmul.toml"), "--budget", "10s", "--db",
                                  folder / "a.db", "--out", folder / "a.ftm", "--set", "steps=50"});
  CHECK(tuned["collected"]["search"].text() == "guided");
  CHECK(tuned["collected"]["outcomes"]["ok"].integer() == tuned["collected"]["pairs"].integer());
  CHECK(Predictor::load(folder / "a.ftm").predict({{"m", 1000}, {"n", 700}, {"k", 300}}).source() == Source::predicted);
}

}  // namespace foretune::testing
