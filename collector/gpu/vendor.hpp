// Times the vendor's library on a workload, as one more candidate of a sweep.
#pragma once

#include "collector/gpu/workload.hpp"

namespace foretune {

/// Runs it once directly, since a library may load code in its first call, and once to see that a graph can hold it.
std::optional<std::string> why_not_runnable(const Harness& harness, const Peer& peer);

/// The fastest of the library's ways, as its own search would find it. As there, results are not compared.
/// Throws InputError if the library cannot be opened, and ProblemUnavailable if it does not take the problem.
VendorTime time_vendor(const Harness& harness, Timer& timer, const Workload& workload);

}  // namespace foretune
