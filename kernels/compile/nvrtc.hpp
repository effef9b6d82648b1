#pragma once

#include <string>

#include "kernels/compile/compiler.hpp"

namespace foretune {

/// For example "NVRTC 13.0".
std::string compiler_version();

/// Leaves the binary's facts empty.
Binary run_nvrtc(const SourceFile& source, const Unit& unit, std::int64_t architecture);

}  // namespace foretune
