#pragma once

#include <string>
#include <string_view>

namespace foretune {

/// UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or Latin-1, as UTF-8 with Unix line ends.
std::string to_utf8(std::string_view bytes);

}  // namespace foretune
