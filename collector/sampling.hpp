#pragma once

#include <set>
#include <vector>

#include "datasets/problem_list.hpp"
#include "foretune/device.hpp"
#include "kernels/kernel.hpp"

namespace foretune {

inline constexpr std::size_t default_sample_count = 400;

/// Distinct training problems that have a valid configuration, from the spec's sampler or else from its ranges.
/// None is in `excluded_groups`. A larger `count` with the same seed gives the same problems and more. There may be
/// fewer than `count`, if the spec has few. Throws InputError if there is none.
std::vector<ListedProblem> sample_problems(const Kernel& kernel, const Device& device, std::size_t count,
                                           std::uint64_t seed, const std::set<std::uint64_t>& excluded_groups = {});

/// Sizes are spread evenly in their logarithm, and are often round, as real ones are.
Record sample_from_ranges(const Spec& spec, std::uint64_t seed);

}  // namespace foretune
