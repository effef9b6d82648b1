#pragma once

#include <string>

#include "kernels/compile/compiler.hpp"

namespace foretune {

/// For example "NVRTC 13.0".
std::string nvrtc_version();

/// Leaves the binary's facts empty.
Binary run_nvrtc(const SourceFile& source, const Unit& unit, std::int64_t architecture);

/// Whether the source shows signs of what NVRTC cannot compile: host code, or a header that it lacks.
bool needs_nvcc(const SourceFile& source);

}  // namespace foretune
