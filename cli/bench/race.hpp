// One problem's predicted configuration against its peers: same data, same graph, same timer.
#pragma once

#include <map>
#include <string>

#include "collector/gpu/workload.hpp"
#include "kernels/peer.hpp"

namespace foretune {

struct RaceResult {
  double time_us = 0;
  double error = 0;
  /// The best time under each name. A peer that fails or gives a wrong result has none.
  std::map<std::string, double> peers_us;
};

/// Throws Error if the configuration's own result is wrong.
RaceResult race(const Harness& harness, Timer& timer, Workload& workload, const Configuration& configuration,
                const std::vector<Peer>& peers);

}  // namespace foretune
