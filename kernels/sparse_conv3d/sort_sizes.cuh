// What sort.cu and the host's code that launches it agree on.
#pragma once

namespace foretune::sorting {

constexpr int scan_threads = 256;
constexpr int scan_items = 8;
// The keys that one block sorts, and the number of runs that a pass merges.
constexpr int first_run = 2048;
constexpr int ways = 8;

}  // namespace foretune::sorting
