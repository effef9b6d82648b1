// The one reader of numbers as people write them: 1,234.5 and 1.234,5 and 1 234 and 1_234.
#pragma once

#include <optional>
#include <string_view>

#include "foretune/value.hpp"

namespace foretune {

/// The number that `text` is where `decimal_mark` is '.' or ','. The other of the two may then separate thousands.
std::optional<Value> read_number(std::string_view text, char decimal_mark);

/// For a unit of time in lower case, such as "ms", "nsec" or "microseconds".
std::optional<double> us_per_unit(std::string_view unit);

}  // namespace foretune
