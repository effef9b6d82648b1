#include <filesystem>
#include <map>

#include "datasets/store/store.hpp"
#include "tests/support/command.hpp"
#include "tests/support/gpu.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("kernels with a tensor map and with a CSR operand are swept and verified", "[gpu]") {
  const std::string name = GENERATE("row_sum", "spmv", "transpose");
  require_gpu(name == "transpose" ? 90 : 0);
  const Folder folder;
  const Document report = json_of(
      {"collect", source_file("tests/kernels/specs/" + name + ".toml"), "--db", folder / "a.db", "--samples", "12"});
  CHECK(report["sweeps_done"].integer() == 12);
  CHECK(report["outcomes"]["ok"].integer() == report["pairs"].integer());
}

TEST_CASE("broken configurations are each recorded under their own cause, and none can be predicted", "[gpu]") {
  require_gpu();
  const Folder folder;
  const std::string spec = source_file("tests/kernels/specs/faulty.toml");
  json_of({"collect", spec, "--db", folder / "a.db", "--samples", "1", "--timeout", "300ms"});
  std::map<std::string, std::string> outcomes;
  Store::read(folder / "a.db")
      .database()
      .query("SELECT json_extract(parameters, '$.FAULT'), outcome FROM results", {},
             [&](const Row& row) { outcomes[std::string(row.text(0))] += row.text(1); });
  CHECK(outcomes == std::map<std::string, std::string>{{"none", "okok"},
                                                       {"syntax", "compile_error"},
                                                       {"past_the_end", "out_of_bounds"},
                                                       {"wild_address", "out_of_bounds"},
                                                       {"input", "out_of_bounds"},
                                                       {"trap", "crash"},
                                                       {"spin", "timeout"},
                                                       {"half", "incomplete_output"},
                                                       {"not_a_number", "nan_output"},
                                                       {"wrong", "wrong_result"}});
  if (!std::filesystem::exists(foretune_with({}).front() + "-train")) return;
  json_of({"train", spec, "--db", folder / "a.db", "--out", folder / "m.ftm", "--holdout", "0", "--set", "steps=10"});
  const Choice choice = Predictor::load(folder / "m.ftm").predict({{"count", 5000}}, {.top = 20});
  CHECK(choice.value("FAULT") == Value("none"));
  REQUIRE(choice.alternatives().size() == 1);
  CHECK(choice.alternatives()[0][0].value == Value("none"));
}

TEST_CASE("a kernel that works in place is verified, also past 2^31 elements", "[gpu]") {
  require_gpu();
  const Folder folder;
  folder.write("add.cu", R"(extern "C" __global__ void add(signed char* x, long long count) {
    for (long long i = blockIdx.x * 1024LL + threadIdx.x; i < (WIDE ? count : min(count, 1LL << 31)); i += 1 << 20) x[i] += 1;
  })");
  const std::string spec = folder.write("add.toml", R"(name = "add"
    source = "add.cu"
    problem.count = { min = 1, max = 100 }
    parameters.WIDE = [1, 0]
    default.WIDE = 1
    arguments = { x = { type = "int8", size = "count", role = "inout", min = 0, max = 99 }, count = "int64" }
    launch = { grid = [1024], block = [1024] })");
  const Document report = json_of(
      {"collect", spec, "--db", folder / "a.db", "--problems", folder.write("list", "count\n1000\n2147483700\n")});
  CHECK(report["outcomes"]["ok"].integer() == 3);
  CHECK(report["outcomes"]["wrong_result"].integer() == 1);
}

TEST_CASE("a reference against which anything would pass stops the sweep, unless the spec means it", "[gpu]") {
  require_gpu();
  const auto [statement, role, reason] = GENERATE(table<std::string, std::string, std::string>(
      {{"y[i] = x[i] * filter[i % 9]", "out", "writes 0 to every element of y"},
       {"y[i] = i + x[i] * filter[i % 9]", "out", "the same y whatever the inputs"},
       {"y[i] += x[i] * filter[i % 9]", "inout", "leaves y unchanged"}}));
  const Folder folder;
  folder.write("blur.cu", concat(R"(__constant__ float filter[9];
    extern "C" __global__ void blur(const float* x, float* y, int count) {
      if (const int i = blockIdx.x * THREADS + threadIdx.x; i < count) )",
                                 statement, ";\n}"));
  const auto collect = [&, role = role](const char* more) {
    const std::string spec = folder.write("blur.toml", concat(R"toml(name = "blur"
      source = "blur.cu"
      problem.count = { min = 100, max = 10000 }
      parameters.THREADS = [64, 128]
      default.THREADS = 64
      launch = { grid = ["ceil_div(count, THREADS)"], block = ["THREADS"] }
      [arguments]
      x = { type = "fp32", size = "count" }
      y = { type = "fp32", size = "count", role = ")toml",
                                                              role, '"', more, " }\ncount = \"int32\""));
    return Words{"collect", spec, "--db", folder / "a.db", "--samples", "5"};
  };
  CHECK_THAT(complaint_of(collect("")), contains(reason));
  CHECK(results_in(folder / "a.db").empty());
  CHECK(json_of(collect(", constant = true"))["outcomes"]["ok"].integer() == 10);
}

TEST_CASE("a new comment costs no measurement, and changed code is measured again", "[gpu]") {
  require_gpu();
  const Folder folder;
  const std::string source = contents_of(source_file("tests/kernels/specs/spmv.cu"));
  const std::string spec = folder.write("spmv.toml", contents_of(source_file("tests/kernels/specs/spmv.toml")));
  const auto pairs_with = [&](const std::string& text) {
    folder.write("spmv.cu", text);
    return json_of({"collect", spec, "--db", folder / "a.db", "--samples", "3"})["pairs"].integer();
  };
  CHECK(pairs_with(source) == 18);
  CHECK(pairs_with("// Something else.\n" + source) == 0);
  CHECK(pairs_with(replaced(source, "float sum = 0;", "float sum = 0;\n  if (Lanes == 4) __nanosleep(1);")) == 6);
}

TEST_CASE("events and a warm cache are kept apart from other measurements", "[gpu]") {
  require_gpu();
  const Folder folder;
  const Words collect = {"collect", source_file("tests/kernels/specs/spmv.toml"), "--db", folder / "a.db", "--samples",
                         "2"};
  for (const Words& extra : {Words{}, Words{"--cache", "warm"}, Words{"--timer", "events"}})
    CHECK(json_of(collect + extra)["outcomes"]["ok"].integer() == 12);
  CHECK(Store::read(folder / "a.db").series("spmv").size() == 3);
}

}  // namespace foretune::testing
