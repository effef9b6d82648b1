#pragma once

#include "predictor/spec/spec.hpp"

namespace foretune {

/// The spec of an imported table that allows the values of both. Throws InputError if their names differ, but for
/// fields that have a default.
std::shared_ptr<const Spec> widened(const Spec& earlier, const Spec& later);

}  // namespace foretune
