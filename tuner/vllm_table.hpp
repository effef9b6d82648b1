#pragma once

#include "tuner/target.hpp"

namespace foretune::tuner {

/// A table for one layer, which comes from FIELD=VALUE words or else from the name `out`. If that is a folder, it
/// becomes the file in it that vLLM or SGLang looks for.
std::string predicted_table(const Target& target, const ExportOptions& options, std::string& out);

}  // namespace foretune::tuner
