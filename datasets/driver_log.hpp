// MIOpenDriver command lines, as MIOpen logs them and as people paste them.
#pragma once

#include "datasets/problem_list.hpp"

namespace foretune {

bool is_driver_log(std::string_view text);
/// A problem for each direction of each convolution, for conv2d or for one of MIOpen's solvers. Other commands and
/// broken lines are left out, with a warning.
std::vector<ListedProblem> parse_driver_log(const Spec& spec, std::string_view text, const std::string& origin,
                                            const Warn& warn);

}  // namespace foretune
