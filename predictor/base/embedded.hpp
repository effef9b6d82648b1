#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace foretune {

/// A file that the build put into the program, by its path from the project's root.
struct EmbeddedFile {
  std::string_view path;
  std::string_view bytes;
};

inline std::optional<std::string_view> find_embedded(std::span<const EmbeddedFile> files, std::string_view path) {
  for (const EmbeddedFile& file : files) {
    if (file.path == path) return file.bytes;
  }
  return std::nullopt;
}

}  // namespace foretune
