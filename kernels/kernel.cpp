#include "kernels/kernel.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "kernels/embedded.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/read_spec.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_source_bytes = 16 << 20;

void read_sources(Kernel& kernel, const std::filesystem::path& folder, const SourceFile::Reader& reader) {
  for (const auto* launches : {&kernel.spec->launches, &kernel.spec->reference, &kernel.spec->setup}) {
    for (const LaunchSpec& launch : *launches) {
      if (!kernel.sources.contains(launch.source))
        kernel.sources.emplace(launch.source, SourceFile::read(folder, launch.source, reader));
    }
  }
}

}  // namespace

std::vector<std::string> builtin_kernel_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : kernel_files()) {
    if (file.path.ends_with(".toml")) names.push_back(std::filesystem::path(file.path).stem());
  }
  return names;
}

bool is_builtin_kernel(std::string_view name) {
  const std::vector<std::string> names = builtin_kernel_names();
  return std::find(names.begin(), names.end(), name) != names.end();
}

Kernel Kernel::builtin(std::string_view name) {
  const std::string spec_path = concat("kernels/", name, '/', name, ".toml");
  const auto text = find_embedded(kernel_files(), spec_path);
  if (!text) throw InputError(unknown_name("kernel", name, builtin_kernel_names()));
  Kernel kernel{parse_spec(*text, spec_path), {}, {}};
  read_sources(kernel, concat("kernels/", name), [](const std::filesystem::path& path) {
    return std::optional<std::string>(find_embedded(kernel_files(), path.string()));
  });
  return kernel;
}

Kernel Kernel::read(const std::filesystem::path& spec_file) {
  Kernel kernel{parse_spec(read_file(spec_file, max_spec_bytes), spec_file.string()),
                std::filesystem::absolute(spec_file).parent_path(),
                {}};
  read_sources(kernel, kernel.folder, [](const std::filesystem::path& path) -> std::optional<std::string> {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
    return to_utf8(read_file(path, max_source_bytes));
  });
  return kernel;
}

Document Kernel::to_document() const {
  Document::Array files;
  for (const auto& entry : sources) files.push_back(entry.second.to_document());
  return Document::table(
      {{"spec", spec->document}, {"origin", spec->origin}, {"folder", folder.string()}, {"sources", files}});
}

Kernel Kernel::from_document(const Document& document) {
  Kernel kernel{Spec::from_document(document["spec"], document["origin"].text()), document["folder"].text(), {}};
  for (const Document& file : document["sources"].items())
    kernel.sources.emplace(file["name"].text(), SourceFile::from_document(file));
  return kernel;
}

std::string Kernel::source_hash() const {
  Hash hash;
  for (const LaunchSpec& launch : spec->launches) hash.add(sources.at(launch.source).hash());
  return hash.hex();
}

}  // namespace foretune
