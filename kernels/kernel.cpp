#include "kernels/kernel.hpp"

#include <algorithm>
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

void check_variables(const Spec& spec, const Kernel& kernel) {
  for (const Argument& argument : spec.arguments) {
    const std::string name = argument.variable.substr(argument.variable.rfind(':') + 1);
    const auto has_it = [&](const auto& entry) { return entry.second.mentions(name); };
    if (!argument.variable.empty() && std::ranges::none_of(kernel.sources, has_it))
      throw InputError(concat(spec.origin, ": no source has a variable named ", quote(argument.variable)));
  }
}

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
        kernel.sources.emplace(launch.source,
                               SourceFile::read(place, launch.source, noting, spec.include, spec.compiler));
    }
  }
  check_variables(spec, kernel);
  spec.reads = [sources = std::make_shared<const std::map<std::string, SourceFile>>(kernel.sources)](
                   const std::string& source, std::string_view macro) {
    return !sources->contains(source) || sources->at(source).mentions(macro);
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

std::optional<std::string> read_source_text(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  return to_utf8(read_file(path, max_source_bytes));
}

Kernel Kernel::read(const std::filesystem::path& spec_file) {
  if (spec_file.extension() == ".json")
    throw InputError(
        concat(spec_file.string(), ": programs read specs in TOML, which 'foretune init' makes of a T1 file"));
  return read(spec_file, read_file(spec_file, max_spec_bytes));
}

Kernel Kernel::read(const std::filesystem::path& spec_file, std::string_view text) {
  const std::filesystem::path folder = std::filesystem::absolute(spec_file).parent_path();
  Kernel kernel = read_kernel(text, spec_file, folder, read_source_text);
  for (const std::string& include : kernel.spec->include) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(folder / include, ignored))
      throw InputError(concat(spec_file.string(), ": include: there is no folder ", (folder / include).string()));
  }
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
