#pragma once

#include <cstddef>
#include <vector>

#include "datasets/table.hpp"

namespace foretune {

inline constexpr double default_holdout = 0.2;

/// Where a group of problems falls in [0, 1). It comes from the problem alone, never from a seed.
double split_position(std::uint64_t group);

/// The positions of the sweeps to train on. That leaves out test problems, problems that differ from one only in batch
/// size, and the groups whose split position is under `holdout`.
std::vector<std::size_t> training_sweeps(const Table& table, double holdout);

}  // namespace foretune
