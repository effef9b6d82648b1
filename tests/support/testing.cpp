#include "tests/support/testing.hpp"

#include <cstdlib>

#include "predictor/base/files.hpp"

namespace foretune::testing {

// No test sees the models that this user has installed.
[[maybe_unused]] const int hides_installed_models = ::setenv("FORETUNE_MODELS", "", 1);

std::string refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return {};
}

std::string source_file(const std::string& path) {
  const char* folder = std::getenv("FORETUNE_SOURCE");
  return std::filesystem::path(folder != nullptr ? folder : FORETUNE_SOURCE) / path;
}

std::string outside_file(const std::string& path) {
  const char* folder = std::getenv("FORETUNE_DATA");
  const auto file = std::filesystem::path(folder != nullptr ? folder : source_file("../shared/data")) / path;
  if (!std::filesystem::exists(file)) SKIP("the outside data is not here: " << file);
  return file;
}

std::string contents_of(const std::string& file) { return read_file(file, std::uint64_t{1} << 30); }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t position = text.find(from);
  if (position == std::string::npos) FAIL("the text has no " << from);
  return text.replace(position, from.size(), to);
}

Folder::Folder() {
  std::string name = std::filesystem::temp_directory_path() / "foretune-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw Error("cannot make a temporary folder: " + system_error_text());
  path_ = name;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  publish_file(path_ / name, bytes);
  return path_ / name;
}

}  // namespace foretune::testing
