// Decides how often each candidate is timed: all once, in a shuffled order, and the contenders again.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "collector/rig.hpp"

namespace foretune {

/// One measurement for each candidate, in their order. Every one that passes is timed at least `min_repeats` times.
/// A fault's culprit is a position among `candidates`.
std::vector<Measurement> measure_candidates(Rig& rig, std::span<const Configuration> candidates, std::uint64_t seed,
                                            std::size_t min_repeats = 1);

/// What shuffles a sweep: the same for each run of it, and another for its second pass.
std::uint64_t order_seed(const Spec& spec, const Problem& problem, std::int64_t pass);

/// Measures some candidates, or throws Fault.
using Attempt = std::function<std::vector<Measurement>(std::span<const Configuration>)>;
/// Records each fault against its candidate, and tries again without that one. Where a fault names no candidate, each
/// half is tried alone.
std::vector<Measurement> measure_despite_faults(std::span<const Configuration> candidates, const Attempt& attempt);

/// The lower one of an even count: disturbances only ever add time.
double median(std::vector<double> samples);

}  // namespace foretune
