#pragma once

#include <span>
#include <string>

#include "predictor/spec/problem.hpp"

namespace foretune::tuner {

/// A C header that lists the configurations for a program which compiles its kernels itself. Parameters that are launch
/// arguments need no instance of their own, and are left out. Throws InputError for a word that is not an identifier.
std::string configuration_header(const Spec& spec, std::span<const Configuration> configurations);

}  // namespace foretune::tuner
