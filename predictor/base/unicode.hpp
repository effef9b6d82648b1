#pragma once

#include <string>
#include <string_view>

namespace foretune {

/// Text as editors and spreadsheets save it, as UTF-8 with Unix line ends. Reads UTF-8 and UTF-16 with or without a
/// byte-order mark, and takes bytes that are neither for Latin-1.
std::string to_utf8(std::string_view bytes);

}  // namespace foretune
