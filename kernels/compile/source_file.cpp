#include "kernels/compile/source_file.hpp"

#include <filesystem>

#include "foretune/error.hpp"
#include "kernels/embedded.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

std::optional<std::string_view> quoted_include(std::string_view line) {
  for (const std::string_view part : {"#", "include", "\""}) {
    line = trim(line);
    if (!line.starts_with(part)) return std::nullopt;
    line.remove_prefix(part.size());
  }
  return line.substr(0, line.find('"'));
}

}  // namespace

SourceFile SourceFile::read(const std::filesystem::path& folder, const std::string& name, const Reader& reader) {
  SourceFile source;
  source.name_ = name;
  auto text = reader((folder / name).lexically_normal());
  if (!text) throw InputError(concat("cannot read the source file ", (folder / name).string()));
  source.text_ = std::move(*text);
  source.read_headers(source.text_, (folder / name).parent_path(), folder, reader);
  source.index();
  return source;
}

void SourceFile::read_headers(const std::string& text, const std::filesystem::path& beside,
                              const std::filesystem::path& folder, const Reader& reader) {
  for (const std::string_view line : split(text, '\n')) {
    const auto name = quoted_include(line);
    if (!name) continue;
    std::filesystem::path path = (beside / *name).lexically_normal();
    std::optional<std::string> header = reader(path);
    if (!header) header = reader(path = (folder / *name).lexically_normal());
    if (!header) header = find_embedded(kernel_files(), (path = *name).string());
    if (!header) continue;  // the toolkit's, or inside an #if that is false
    const auto [entry, is_new] = headers_.try_emplace(std::string(*name), *header);
    if (entry->second != *header)
      throw InputError(concat(name_, " includes two different files as ", quote(*name), "; rename one"));
    if (is_new) read_headers(entry->second, path.parent_path(), folder, reader);
  }
}

void SourceFile::index() {
  Hash hash;
  const auto add = [&](const std::string& name, const std::string& text) {
    hash.add(name).add(text);
    for (const std::string_view line : split(text, '\n')) {
      if (!trim(line).starts_with("//"))
        for_each_identifier(line, [&](std::string_view word) { identifiers_.emplace(word); });
    }
  };
  add(name_, text_);
  for (const auto& [name, text] : headers_) add(name, text);
  hash_ = hash.hex();
}

Document SourceFile::to_document() const {
  Document headers = Document::table();
  for (const auto& [name, text] : headers_) headers.set(name, text);
  return Document::table({{"name", name_}, {"text", text_}, {"headers", headers}});
}

SourceFile SourceFile::from_document(const Document& document) {
  SourceFile source;
  source.name_ = document["name"].text();
  source.text_ = document["text"].text();
  for (const auto& [name, text] : document["headers"].members()) source.headers_[name] = text.text();
  source.index();
  return source;
}

}  // namespace foretune
