#include "kernels/kernel.hpp"

#include <filesystem>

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

// `place` is the folder that `reader` finds the spec's sources in.
Kernel read_kernel(std::string_view text, const std::string& origin, const std::filesystem::path& place,
                   const ReadText& reader) {
  Kernel kernel;
  const auto noting = [&](const std::filesystem::path& path) {
    kernel.files.insert(path);
    return reader(path);
  };
  Spec spec = *parse_spec(text, origin, noting);
  for (const auto* launches : {&spec.launches, &spec.reference, &spec.setup}) {
    for (const LaunchSpec& launch : *launches) {
      if (!kernel.sources.contains(launch.source))
        kernel.sources.emplace(launch.source, SourceFile::read(place, launch.source, noting));
    }
  }
  spec.reads = [sources = kernel.sources](const std::string& source, std::string_view macro) {
    return !sources.contains(source) || sources.at(source).mentions(macro);
  };
  kernel.spec = std::make_shared<const Spec>(std::move(spec));
  return kernel;
}

std::string builtin_spec_path(std::string_view name) { return concat("kernels/", name, '/', name, ".toml"); }

}  // namespace

std::vector<std::string> builtin_kernel_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : kernel_files()) {
    const std::string name = std::filesystem::path(file.path).stem();
    if (file.path == builtin_spec_path(name)) names.push_back(name);
  }
  return names;
}

bool is_builtin_kernel(std::string_view name) {
  return find_embedded(kernel_files(), builtin_spec_path(name)).has_value();
}

Kernel Kernel::builtin(std::string_view name) {
  const auto text = find_embedded(kernel_files(), builtin_spec_path(name));
  if (!text) throw InputError(unknown_name("kernel", name, builtin_kernel_names()));
  return read_kernel(*text, builtin_spec_path(name), concat("kernels/", name), [](const std::filesystem::path& path) {
    return std::optional<std::string>(find_embedded(kernel_files(), path.string()));
  });
}

Kernel Kernel::read(const std::filesystem::path& spec_file) {
  const std::filesystem::path folder = std::filesystem::absolute(spec_file).parent_path();
  Kernel kernel = read_kernel(read_file(spec_file, max_spec_bytes), spec_file, folder,
                              [](const std::filesystem::path& path) -> std::optional<std::string> {
                                std::error_code ignored;
                                if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
                                return to_utf8(read_file(path, max_source_bytes));
                              });
  kernel.folder = folder;
  kernel.files.insert(spec_file);
  return kernel;
}

Document Kernel::to_document() const {
  Document::Array texts;
  for (const auto& entry : sources) texts.push_back(entry.second.to_document());
  return Document::table(
      {{"spec", spec->document}, {"origin", spec->origin}, {"folder", folder.string()}, {"sources", texts}});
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
