#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "predictor/base/document.hpp"

namespace foretune {

/// A source file and the headers that it includes in quotes, read once, so that an edit during a sweep mixes nothing.
class SourceFile {
 public:
  using Reader = std::function<std::optional<std::string>(const std::filesystem::path&)>;

  /// A header is looked for beside the file that includes it, then in `folder`, then among foretune's own.
  static SourceFile read(const std::filesystem::path& folder, const std::string& name, const Reader& reader);
  static SourceFile from_document(const Document& document);
  Document to_document() const;

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  /// By the name under which they are included.
  const std::map<std::string, std::string>& headers() const { return headers_; }
  const std::string& hash() const { return hash_; }
  /// Whether the identifier occurs in the code. A macro that does not cannot change the binary.
  bool mentions(std::string_view identifier) const { return identifiers_.contains(identifier); }

 private:
  void read_headers(const std::string& text, const std::filesystem::path& beside, const std::filesystem::path& folder,
                    const Reader& reader);
  void index();

  std::string name_;
  std::string text_;
  std::map<std::string, std::string> headers_;
  std::string hash_;
  std::set<std::string, std::less<>> identifiers_;
};

}  // namespace foretune
