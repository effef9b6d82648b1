// Gives a source the spec's values, also where its authors fixed them with a #define or a constant.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "kernels/kernel.hpp"

namespace foretune {

/// What the compiler reads. Every line keeps its number.
struct CompilerInput {
  /// The macros, which come before the text.
  std::string prelude;
  std::string text;
  std::map<std::string, std::string> headers;
};

/// `macros` are those of a unit.
CompilerInput compiler_input(const SourceFile& source, std::span<const std::string> macros);

/// Where the sources may not do what the spec's author expects: they test a name that is not defined for them, or have
/// a constant that the spec replaces.
std::vector<std::string> source_warnings(const Kernel& kernel);

}  // namespace foretune
