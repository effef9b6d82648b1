// Whether a model still describes a spec that may have been edited since.
#pragma once

#include <optional>
#include <string>

#include "predictor/model.hpp"

namespace foretune {

/// Why the spec would compile or launch one of the model's configurations differently from the model's own copy, if it
/// would. Compares on the problems that the model keeps for the purpose.
std::optional<std::string> why_stale(const Model& model, const Spec& spec);

}  // namespace foretune
