#pragma once

#include "kernels/launch/function.hpp"

namespace foretune {

/// A kernel with nothing to tune, from one of foretune's own sources, loaded into the current context for good.
/// `source` is a literal.
const Function& helper_kernel(std::string_view source, std::string_view function);

/// One thread for each of `count` items.
inline Launch covering(std::int64_t count, std::uint32_t threads = 256) {
  return {0, {static_cast<std::uint32_t>(std::max<std::int64_t>((count + threads - 1) / threads, 1))}, {threads}};
}

}  // namespace foretune
