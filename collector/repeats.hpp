// Decides how often each candidate is timed: all once, in a shuffled order, and the contenders again.
#pragma once

#include <span>
#include <vector>

#include "collector/rig.hpp"

namespace foretune {

/// One measurement for each candidate, in their order. Every one that passes is timed at least `min_repeats` times.
/// A fault's culprit is a position among `candidates`.
std::vector<Measurement> measure_candidates(Rig& rig, std::span<const Configuration> candidates, std::uint64_t seed,
                                            std::size_t min_repeats = 1);

/// The lower one of an even count: disturbances only ever add time.
double median(std::vector<double> samples);

}  // namespace foretune
