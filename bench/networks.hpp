#pragma once

#include "bench/options.hpp"

namespace foretune {

/// `bench sparse_dnn`, whose cases are whole networks.
void bench_networks(const BenchOptions& options);

}  // namespace foretune
