#include "kernels/compile/compiler.hpp"
#include "kernels/kernel.hpp"
#include "kernels/models.hpp"
#include "predictor/toml/read_spec.hpp"
#include "tests/support/cache.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

SourceFile source_of(const std::string& text, const std::string& header = "") {
  return SourceFile::read(
      "", "k.cu", [&](const std::filesystem::path& path) { return std::optional(path == "k.cu" ? text : header); });
}

constexpr const char* staging_kernel = R"(#include "size.h"
extern "C" __global__ void k(float* x, int n) {
  __shared__ float s[SIZE];
  s[threadIdx.x] = x[n];
  __syncthreads();
  x[threadIdx.x] = s[n];
})";

}  // namespace

TEST_CASE("a binary's resources are known with no GPU") {
  const std::int64_t architecture = GENERATE(80, 89, 90);
  const Binary binary = compile(source_of(staging_kernel, "#define SIZE 1000"), {"k.cu", "k", {}, {}}, architecture);
  REQUIRE(binary);
  CHECK(binary.facts.static_shared_bytes == 4000);
  CHECK(binary.facts.registers >= 4);
  CHECK(binary.facts.parameter_bytes == std::vector<std::uint32_t>{8, 4});
}

TEST_CASE("the cache is keyed by headers too, and a damaged entry is a miss") {
  const Folder folder;
  const CacheIn cache(folder / "cache");
  const Unit unit{"k.cu", "k", {}, {}};
  const SourceFile source = source_of(staging_kernel, "#define SIZE 64");
  CHECK_FALSE(find_compiled(source, unit, 80));
  const Binary binary = compile(source, unit, 80);
  CHECK(find_compiled(source, unit, 80).value().cubin == binary.cubin);
  CHECK_FALSE(find_compiled(source, unit, 90));
  CHECK_FALSE(find_compiled(source_of(staging_kernel, "#define SIZE 65"), unit, 80));

  const std::string entry = std::filesystem::directory_iterator(folder / "cache/binaries")->path();
  publish_file(entry, contents_of(entry).substr(0, 900));
  CHECK_FALSE(find_compiled(source, unit, 80));
  CHECK(compile(source, unit, 80).facts.code_hash == binary.facts.code_hash);
}

TEST_CASE("a cache that cannot be written costs only time") {
  const CacheIn cache("/proc/nowhere");
  CHECK(compile(source_of(staging_kernel, "#define SIZE 64"), {"k.cu", "k", {}, {}}, 80));
}

TEST_CASE("a comment does not change a binary's code hash, and code does") {
  const auto hash = [](const std::string& text) {
    return compile(source_of(text, "#define SIZE 64"), {"k.cu", "k", {}, {}}, 90).facts.code_hash;
  };
  CHECK(hash(concat("// A comment.\n", staging_kernel)) == hash(staging_kernel));
  CHECK(hash(replaced(staging_kernel, "= s[n]", "= 2 * s[n]")) != hash(staging_kernel));
}

TEST_CASE("source that does not compile is a result, with the line") {
  const Binary binary = compile(source_of("\n__global__ void k() { nonsense; }"), {"k.cu", "k", {"A 1"}, {}}, 80);
  CHECK_FALSE(binary);
  CHECK_THAT(binary.first_error(), contains("k.cu(2)") && contains("nonsense"));
}

TEST_CASE("the test kernels compile ahead of time") {
  const auto [name, binaries, failed] =
      GENERATE(std::tuple("transpose", 4U, 0), std::tuple("spmv", 3U, 0), std::tuple("faulty", 10U, 1));
  const Document report = json_of(
      {"compile", source_file(concat("tests/kernels/specs/", name, ".toml")), "--device", "h100", "--samples", "3"});
  CHECK(report["binaries"].items().size() == binaries);
  CHECK(report["failed"].integer() == failed);
}

TEST_CASE("a compiler that takes too long is stopped") {
  const Folder folder;
  const CacheIn cache(folder / "cache");
  const Document report =
      json_of({"compile", "conv2d", "--device", "a100", "--samples", "1", "--compile-timeout", "1ms"});
  CHECK(report["binaries"].items().front()["outcome"].text() == "compile_timeout");
}

TEST_CASE("arguments that do not match the function's parameters are refused") {
  const Folder folder;
  folder.write("row_sum.cu", contents_of(source_file("tests/kernels/specs/row_sum.cu")));
  const std::string spec =
      folder.write("row_sum.toml", replaced(contents_of(toy_spec_file()), "cols = \"int32\"", "cols = \"int64\""));
  CHECK_THAT(complaint_of({"compile", spec, "--device", "h100", "--samples", "1"}), contains("cols"));
}

TEST_CASE("a model whose launches no longer match the kernel is refused") {
  const auto model = untrained_model(toy_spec());
  const auto against = [&](const std::string& from, const std::string& to) {
    return refusal([&] {
      check_model_matches(*model, *parse_spec(replaced(contents_of(toy_spec_file()), from, to), "row_sum.toml"));
    });
  };
  CHECK(against("[1, 2, 4, 8]", "[1, 2, 4, 8, 16]").empty());
  CHECK(against("ROWS_PER_BLOCK * THREADS / 8", "THREADS / 8 * ROWS_PER_BLOCK").empty());
  CHECK_THAT(against("THREADS / 8", "THREADS / 4"), contains("launched differently"));
  CHECK_THAT(against("[1, 2, 4, 8]", "[1, 2, 4]"), contains("no longer"));
}

}  // namespace foretune::testing
