// NVRTC has none of the host's headers. These stand in for the ones that device code commonly includes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace foretune {

/// The text of a header such as "stdint.h" or "limits"; nothing if there is no stand-in.
std::optional<std::string> standard_header(std::string_view name);

}  // namespace foretune
