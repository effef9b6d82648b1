// POSIX ustar, with the long names of GNU tar and of pax.
#include "datasets/text/tar.hpp"

#include <charconv>
#include <utility>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t block_bytes = 512;

std::string_view up_to_null(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

std::string name_in(std::string_view header) {
  const std::string_view prefix = header[262] == '\0' ? up_to_null(header.substr(345, 155)) : "";
  return concat(prefix, prefix.empty() ? "" : "/", up_to_null(header.substr(0, 100)));
}

}  // namespace

bool is_tar(std::string_view bytes) {
  return bytes.size() >= block_bytes && bytes.substr(257, 5) == "ustar" && bytes[263] < 'A' &&
         bytes.substr(0, block_bytes).ends_with('\0');
}

std::vector<TarEntry> tar_entries(std::string_view bytes, const std::string& origin) {
  std::vector<TarEntry> entries;
  std::string long_name;
  while (!bytes.empty() && bytes.front() != '\0') {
    const std::string_view octal = is_tar(bytes) ? trim(up_to_null(bytes.substr(124, 12))) : "";
    std::size_t size = 0;
    if (std::from_chars(octal.begin(), octal.end(), size, 8).ec != std::errc() || size > bytes.size() - block_bytes)
      throw InputError(origin + ": the archive is damaged or cut short");
    const std::string_view contents = bytes.substr(block_bytes, size);
    const char type = bytes[156];
    const std::string given = std::exchange(long_name, "");
    if (type == '0' || type == '\0') entries.push_back({given.empty() ? name_in(bytes) : given, contents});
    if (type == 'L') long_name = up_to_null(contents);
    if (const std::size_t at = type == 'x' ? contents.find(" path=") : std::string_view::npos;
        at != std::string_view::npos)
      long_name = contents.substr(at + 6, contents.find('\n', at) - at - 6);
    bytes.remove_prefix(std::min(bytes.size(), (size + 2 * block_bytes - 1) / block_bytes * block_bytes));
  }
  return entries;
}

}  // namespace foretune
