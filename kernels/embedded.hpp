#pragma once

#include "predictor/base/embedded.hpp"

namespace foretune {

/// The built-in kernels' specs, device sources and models.
std::span<const EmbeddedFile> kernel_files();

}  // namespace foretune
