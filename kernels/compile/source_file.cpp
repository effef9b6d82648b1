#include "kernels/compile/source_file.hpp"

#include <filesystem>
#include <span>

#include "foretune/error.hpp"
#include "kernels/embedded.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// What follows the directive; empty if the line is no such directive.
std::string_view operand_of(std::string_view line, std::string_view directive) {
  for (const std::string_view part : {std::string_view("#"), directive}) {
    line = trim(line);
    if (!line.starts_with(part)) return {};
    line.remove_prefix(part.size());
  }
  return trim(line);
}

}  // namespace

SourceFile SourceFile::read(const std::filesystem::path& folder, const std::string& name, const Reader& reader,
                            const std::vector<std::string>& include, Compiler compiler) {
  SourceFile source;
  source.name_ = name;
  source.compiler_ = compiler;
  source.folders_ = {folder};
  for (const std::string& other : include) source.folders_.push_back((folder / other).lexically_normal());
  auto text = reader((folder / name).lexically_normal());
  if (!text) throw InputError(concat("cannot read the source file ", (folder / name).string()));
  source.text_ = std::move(*text);
  source.read_headers(source.text_, (folder / name).parent_path(), reader);
  source.index();
  return source;
}

void SourceFile::read_headers(const std::string& text, const std::filesystem::path& beside, const Reader& reader) {
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view operand = operand_of(line, "include");
    const bool is_quoted = operand.starts_with('"');
    if (!is_quoted && !operand.starts_with('<')) continue;
    const std::string name(operand.substr(1, operand.find(is_quoted ? '"' : '>', 1) - 1));
    std::filesystem::path path;
    std::optional<std::string> header;
    bool is_known = false;
    const auto look_in = [&](const std::filesystem::path& folder) {
      if (header || is_known) return;
      path = (folder / name).lexically_normal();
      is_known = compiler_ == Compiler::nvcc && headers_.contains(path);
      if (!is_known) header = reader(path);
    };
    if (is_quoted) look_in(beside);
    for (const std::string& folder : std::span(folders_).subspan(is_quoted ? 0 : 1)) look_in(folder);
    if (is_known) continue;
    if (!header && is_quoted) header = find_embedded(kernel_files(), (path = name).string());
    if (!header) {  // it may also stand inside an #if that is false
      outside_headers_.insert(name);
      continue;
    }
    const auto [entry, is_new] = headers_.try_emplace(compiler_ == Compiler::nvcc ? path.string() : name, *header);
    if (entry->second != *header) {
      throw InputError(
          concat(name_, " includes two different files as ", quote(name), "; rename one, or set compiler = \"nvcc\""));
    }
    if (is_new) read_headers(entry->second, path.parent_path(), reader);
  }
}

void SourceFile::index() {
  Hash hash;
  const auto add = [&](const std::string& text) {
    for (const std::string_view line : split(text, '\n')) {
      if (trim(line).starts_with("//")) continue;
      for_each_identifier(line, [&](std::string_view word) {
        if (!identifiers_.contains(word)) identifiers_.emplace(word);
      });
      if (const std::string_view macro = operand_of(line, "define"); !macro.empty())
        own_macros_.emplace(macro.substr(0, macro.find_first_of(" \t(")));
    }
  };
  hash.add(name_).add(text_);
  add(text_);
  // nvcc's are summed, because their order changes with the place of their folders.
  std::uint64_t sum = 0;
  for (const auto& [name, text] : headers_) {
    if (compiler_ == Compiler::nvrtc) hash.add(name).add(text);
    sum += Hash().add(std::filesystem::path(name).filename().string()).add(text).value();
    add(text);
  }
  if (compiler_ == Compiler::nvcc) hash.add(sum);
  hash_ = hash.hex();
}

Document SourceFile::to_document() const {
  Document::Table headers;
  for (const auto& [name, text] : headers_) headers.push_back({name, text});
  return Document::table({{"name", name_},
                          {"text", text_},
                          {"compiler", static_cast<int>(compiler_)},
                          {"folders", Document::array(folders_)},
                          {"headers", std::move(headers)},
                          {"outside_headers", Document::array(outside_headers_)}});
}

SourceFile SourceFile::from_document(const Document& document) {
  SourceFile source;
  source.name_ = document["name"].text();
  source.text_ = document["text"].text();
  source.compiler_ = static_cast<Compiler>(document["compiler"].integer());
  for (const Document& folder : document["folders"].items()) source.folders_.push_back(folder.text());
  for (const auto& [name, text] : document["headers"].members()) source.headers_[name] = text.text();
  for (const Document& name : document["outside_headers"].items()) source.outside_headers_.insert(name.text());
  source.index();
  return source;
}

}  // namespace foretune
