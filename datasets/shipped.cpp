#include "datasets/shipped.hpp"

#include <dlfcn.h>
#include <link.h>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

std::optional<std::filesystem::path> shipped_file(const std::string& kernel, const char* name) {
  if (!is_identifier(kernel)) return std::nullopt;
  // An installation, a build folder in the checkout, and a build folder elsewhere.
  for (const std::filesystem::path& folder :
       {program_folder() / "../../share/foretune/datasets", program_folder() / "../datasets/shipped",
        std::filesystem::path(FORETUNE_SHIPPED)}) {
    std::error_code ignored;
    const std::filesystem::path file = (folder / kernel / name).lexically_normal();
    if (std::filesystem::exists(file, ignored)) return file;
  }
  return std::nullopt;
}

}  // namespace

std::filesystem::path program_folder() {
  // The benchmark is a library, and the program that it runs in may be Python.
  Dl_info info{};
  link_map* loaded = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&shipped_file), &info, reinterpret_cast<void**>(&loaded), RTLD_DL_LINKMAP);
  const bool is_library = loaded != nullptr && *loaded->l_name != '\0';
  return std::filesystem::canonical(is_library ? loaded->l_name : "/proc/self/exe").parent_path();
}

std::optional<std::filesystem::path> shipped_measurements(const std::string& kernel) {
  return shipped_file(kernel, "measurements.ftd");
}

std::optional<std::filesystem::path> shipped_test_problems(const std::string& kernel) {
  return shipped_file(kernel, "test.csv");
}

std::vector<std::filesystem::path> shipped_problem_lists(const std::string& kernel) {
  std::vector<std::filesystem::path> lists;
  if (const auto tests = shipped_test_problems(kernel)) {
    for (const auto& entry : std::filesystem::directory_iterator(tests->parent_path())) {
      if (entry.path().extension() == ".csv") lists.push_back(entry.path());
    }
  }
  return lists;
}

}  // namespace foretune
