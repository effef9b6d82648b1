#pragma once

#include <filesystem>
#include <string>

#include "predictor/spec/element_type.hpp"

namespace foretune {

/// The elements of a NumPy `.npy` file as `count` elements of `type`. They are converted if the types differ, and
/// repeated or cut if the counts do, since one file serves problems of every size. Throws InputError.
std::string read_npy(const std::filesystem::path& path, ElementType type, std::size_t count);

}  // namespace foretune
