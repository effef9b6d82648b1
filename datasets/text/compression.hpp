#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace foretune {

/// The limit on an input file, before and after decompression.
inline constexpr std::uint64_t max_input_bytes = std::uint64_t{1} << 30;

/// Recognises gzip, bzip2, xz and zstd by their first bytes, and returns anything else as it is.
/// Throws InputError, naming `origin`, if the data is damaged or expands past `max_bytes`.
std::string decompress(std::string bytes, const std::string& origin, std::uint64_t max_bytes = max_input_bytes);
std::string compress_zstd(std::string_view bytes);

/// A file's contents, decompressed.
std::string read_input(const std::filesystem::path& path, std::uint64_t max_bytes = max_input_bytes);
/// The same, as UTF-8 with Unix line ends.
std::string read_text(const std::filesystem::path& path);

}  // namespace foretune
