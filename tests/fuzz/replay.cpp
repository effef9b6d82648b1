#include "tests/fuzz/targets.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

TEST_CASE("the fuzzer's seeds are accepted, and what it once found is accepted or refused") {
  const Folder folder;
  for (const std::string kind : {"seeds", "found"}) {
    int files = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source_file("tests/fuzz/" + kind))) {
      if (!entry.is_regular_file()) continue;
      INFO(entry.path().string());
      const FuzzTarget target = fuzz_targets().at(entry.path().parent_path().filename());
      const std::string complaint = refusal([&] { target(contents_of(entry.path()), folder / ""); });
      if (kind == "seeds") CHECK(complaint.empty());
      ++files;
    }
    CHECK(files > 0);
  }
}

}  // namespace foretune::testing
