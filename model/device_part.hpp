#pragma once

#include "predictor/model.hpp"

namespace foretune {

/// A model of one of `whole`'s devices alone, which answers as `whole` does there.
Model part_for_device(const Model& whole, std::size_t device);

}  // namespace foretune
