// Peers that exist only in PyTorch. `bench` then runs inside serve_peers.py, which answers requests in JSON. So
// they share the process, the data, the graph and the timer with everything else.
#pragma once

#include <vector>

#include "kernels/peer.hpp"

namespace foretune {

/// The answer is valid until the next request.
using AskScript = const char* (*)(const char* request);

std::vector<Peer> script_peers(AskScript ask, const PeerInputs& inputs);

}  // namespace foretune
