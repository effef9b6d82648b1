// Compiles while the program goes on, at a low priority, on every core but one. The threads make no CUDA call, so they
// disturb neither a graph's capture nor the program's launches.
#pragma once

#include <future>

#include "kernels/compile/compiler.hpp"

namespace foretune {

/// Leaves the binary in the cache. A unit that is queued or compiling is not compiled twice. The source must live until
/// the result is ready.
std::shared_future<void> compile_in_background(const SourceFile& source, const Unit& unit, std::int64_t architecture);

/// Returns when nothing is compiling. With `drops_queued`, what has not started fails instead: a program does that
/// before it exits, since NVRTC must not be running then.
void wait_for_background(bool drops_queued = false);

}  // namespace foretune
