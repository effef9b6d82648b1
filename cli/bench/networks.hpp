#pragma once

#include "cli/arguments.hpp"

namespace foretune {

/// `bench sparse_dnn`, whose cases are whole networks.
void bench_networks(const Arguments& arguments);

}  // namespace foretune
