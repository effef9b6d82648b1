#pragma once

#include <memory>

#include "predictor/network/network.hpp"

namespace foretune {

/// The same network as the predictor's, run by LibTorch on one thread, with a beam's states as one batch. It is the
/// yardstick for the predictor's accuracy and speed. The weights must outlive it.
std::unique_ptr<Network> torch_network(const Weights& weights);

}  // namespace foretune
