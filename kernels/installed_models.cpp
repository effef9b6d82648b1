#include "kernels/installed_models.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/staleness.hpp"

namespace foretune {
namespace {

std::string as_file_name(std::string_view name) {
  std::string safe(name);
  std::ranges::replace_if(
      safe, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, '-');
  return safe;
}

// Empty if the folder cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(folder, ignored), {});
  std::ranges::sort(entries);
  return entries;
}

InstalledFile read_installed(const std::filesystem::path& path, const Spec* spec) {
  try {
    InstalledFile file{path, read_model(path)};
    if (spec == nullptr) return file;
    const Model& model = *file.model;
    file.fault = model.spec->name == spec->name ? why_stale(model, *spec).value_or("")
                                                : concat("it is a model of ", model.spec->name);
    return file;
  } catch (const InputError& error) {
    return {path, nullptr, error.what()};
  }
}

}  // namespace

std::filesystem::path installed_folder() {
  if (const char* folder = std::getenv("FORETUNE_MODELS")) return folder;
  if (const char* folder = std::getenv("XDG_DATA_HOME"); folder != nullptr && *folder != '\0')
    return std::filesystem::path(folder) / "foretune/models";
  if (const char* home = std::getenv("HOME")) return std::filesystem::path(home) / ".local/share/foretune/models";
  return {};
}

std::filesystem::path installed_path(std::string_view kernel, const Device& device) {
  if (installed_folder().empty()) throw InputError("there is no folder to install a model in; set FORETUNE_MODELS");
  return installed_folder() / as_file_name(kernel) / (lowercase(as_file_name(device.short_name())) + ".ftm");
}

std::vector<InstalledFile> installed_files(std::string_view kernel, const Spec* spec) {
  std::vector<InstalledFile> files;
  for (const std::filesystem::path& folder : entries_of(installed_folder())) {
    if (!kernel.empty() && folder.filename() != as_file_name(kernel)) continue;
    for (const std::filesystem::path& path : entries_of(folder)) {
      if (path.extension() == ".ftm") files.push_back(read_installed(path, spec));
    }
  }
  return files;
}

}  // namespace foretune
