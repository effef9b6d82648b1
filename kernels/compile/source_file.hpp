#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "predictor/spec/spec.hpp"

namespace foretune {

/// A source file and its own headers, read once, so that an edit during a sweep mixes nothing.
class SourceFile {
 public:
  using Reader = std::function<std::optional<std::string>(const std::filesystem::path&)>;

  /// A header in quotes is looked for beside the file that includes it, in `folder`, in the `include` folders, and
  /// among foretune's own. One in angle brackets is looked for in the `include` folders, which are relative to
  /// `folder`.
  static SourceFile read(const std::filesystem::path& folder, const std::string& name, const Reader& reader,
                         const std::vector<std::string>& include = {}, Compiler compiler = Compiler::nvrtc);
  static SourceFile from_document(const Document& document);
  Document to_document() const;

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  Compiler compiler() const { return compiler_; }
  /// The spec's folder, and then the include folders.
  const std::vector<std::string>& folders() const { return folders_; }
  /// For NVRTC, by the name under which they are included. For nvcc, by their paths.
  const std::map<std::string, std::string>& headers() const { return headers_; }
  /// The names of the other headers that it includes, which are the toolkit's or the host's.
  const std::set<std::string>& outside_headers() const { return outside_headers_; }
  const std::string& hash() const { return hash_; }
  /// Whether the identifier occurs in the code. A macro that does not cannot change the binary.
  bool mentions(std::string_view identifier) const { return identifiers_.contains(identifier); }
  bool defines(std::string_view macro) const { return own_macros_.contains(macro); }

 private:
  void read_headers(const std::string& text, const std::filesystem::path& beside, const Reader& reader);
  void index();

  std::string name_;
  std::string text_;
  Compiler compiler_ = Compiler::nvrtc;
  std::vector<std::string> folders_;
  std::map<std::string, std::string> headers_;
  std::set<std::string> outside_headers_;
  std::string hash_;
  std::set<std::string, std::less<>> identifiers_;
  std::set<std::string, std::less<>> own_macros_;
};

}  // namespace foretune
