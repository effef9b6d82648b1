#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace foretune {

struct TarEntry {
  /// Only a label: nothing is ever written under it.
  std::string name;
  std::string_view contents;
};

bool is_tar(std::string_view bytes);
/// The regular files of an archive, which must outlive them. Throws InputError, naming `origin`, if it is damaged.
std::vector<TarEntry> tar_entries(std::string_view bytes, const std::string& origin);

}  // namespace foretune
