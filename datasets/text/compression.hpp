#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// The limit on an input file, before and after decompression.
inline constexpr std::uint64_t max_input_bytes = std::uint64_t{1} << 30;

/// Expands gzip, bzip2, xz and zstd, and returns anything else as it is.
/// Throws InputError, naming `origin`, if the data is damaged or expands past `max_bytes`.
std::string decompress(std::string bytes, const std::string& origin, std::uint64_t max_bytes = max_input_bytes);
std::string compress_zstd(std::string_view bytes);

struct TarEntry {
  /// Only a label: nothing is ever written under it.
  std::string name;
  std::string contents;
};

bool is_tar(std::string_view bytes);
/// The regular files of an archive. Throws InputError, naming `origin`, if it is damaged.
std::vector<TarEntry> tar_entries(std::string_view bytes, const std::string& origin);

/// A file's contents, decompressed.
std::string read_input(const std::filesystem::path& path, std::uint64_t max_bytes = max_input_bytes);
/// The same, as UTF-8 with Unix line ends.
std::string read_text(const std::filesystem::path& path);

}  // namespace foretune
