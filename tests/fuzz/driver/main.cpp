// libFuzzer's entry. scripts/fuzz names the target and a scratch folder.
#include <cstdlib>

#include "foretune/error.hpp"
#include "tests/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  const auto setting = [](const char* name) {
    return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  static const auto target = foretune::testing::fuzz_targets().at(setting("FUZZ_TARGET"));
  static const std::filesystem::path scratch = setting("FUZZ_SCRATCH");
  try {
    target({bytes, size}, scratch);
  } catch (const foretune::InputError&) {
    return 0;
  }
  return 0;
}
