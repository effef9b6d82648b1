// The device headers that kernels share.
#include "kernels/compile/compiler.hpp"
#include "predictor/base/text.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

TEST_CASE("a third 16-bit type does not compile as if it were bf16") {
  const auto compiles = [](std::string_view type, std::string_view use) {
    const std::string text =
        concat("#include \"kernels/device/mma.cuh\"\nstruct other { u16 bits; };\nusing T = ", type,
               ";\n__global__ void use(u32* out) { float sums[4] = {}; u32 a[4] = {}; ", use, "; }");
    const auto source = SourceFile::read("", "use.cu", [&](const std::filesystem::path& path) {
      return path == "use.cu" ? std::optional(text) : std::nullopt;
    });
    return static_cast<bool>(compile(source, {"use.cu", "use"}, 80));
  };
  for (const char* use : {"*out = pack<T>(1, 2)", "*out = from_float<T>(1).bits", "mma<T>(sums, a, 0, 0)"}) {
    INFO(use);
    CHECK(compiles("fp16", use));
    CHECK(compiles("bf16", use));
    CHECK_FALSE(compiles("other", use));
  }
}

}  // namespace foretune::testing
