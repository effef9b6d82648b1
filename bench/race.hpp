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
  struct PeerTime {
    double time_us;
    bool counts;
    double preparation_us;
  };
  /// The best under each name.
  std::map<std::string, PeerTime> peers;
  /// Why a name has no time: it failed, or gave a wrong result.
  std::map<std::string, std::string> absent;
};

/// Throws Error if the configuration's own result is wrong.
RaceResult race(const Harness& harness, Timer& timer, Workload& workload, const Configuration& configuration,
                const std::vector<Peer>& peers);

}  // namespace foretune
