#include "datasets/shipped.hpp"

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

std::optional<std::filesystem::path> shipped_file(const std::string& kernel, const char* name) {
  if (!is_identifier(kernel)) return std::nullopt;
  // An installation, a build folder in the checkout, and a build folder elsewhere.
  for (const std::filesystem::path& folder :
       {program_folder() / "../share/foretune/datasets", program_folder() / "../datasets/shipped",
        std::filesystem::path(FORETUNE_SHIPPED)}) {
    std::error_code ignored;
    const std::filesystem::path file = (folder / kernel / name).lexically_normal();
    if (std::filesystem::exists(file, ignored)) return file;
  }
  return std::nullopt;
}

}  // namespace

std::filesystem::path program_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

std::optional<std::filesystem::path> shipped_measurements(const std::string& kernel) {
  return shipped_file(kernel, "measurements.ftd");
}

std::optional<std::filesystem::path> shipped_test_problems(const std::string& kernel) {
  return shipped_file(kernel, "test.csv");
}

}  // namespace foretune
