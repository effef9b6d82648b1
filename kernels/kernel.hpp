// A spec together with its sources. Built-in kernels and a user's differ only in where the files are read from.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/compile/source_file.hpp"
#include "predictor/spec/spec.hpp"

namespace foretune {

struct Kernel {
  static Kernel builtin(std::string_view name);
  static Kernel read(const std::filesystem::path& spec_file);
  /// As if the file held this TOML.
  static Kernel read(const std::filesystem::path& spec_file, std::string_view text);
  static Kernel from_document(const Document& document);
  Document to_document() const;

  /// Covers every source that the launches use, and not the reference's.
  std::string source_hash() const;

  std::shared_ptr<const Spec> spec;
  /// What the spec's file names are relative to. Empty for a built-in kernel.
  std::filesystem::path folder;
  std::map<std::string, SourceFile> sources;
  /// Where the spec, its parts and its sources were looked for.
  std::set<std::filesystem::path> files = {};
};

std::vector<std::string> builtin_kernel_names();
bool is_builtin_kernel(std::string_view name);

/// In UTF-8; nothing if there is no such file.
std::optional<std::string> read_source_text(const std::filesystem::path& path);

}  // namespace foretune
