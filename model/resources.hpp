#pragma once

#include "model/training_set.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// A model has one figure of registers and of static shared memory for a configuration's launch: the largest of any
/// problem's binary. With another problem's larger block, that can break a limit which the real binary keeps. This
/// lowers such figures until no problem's fastest configurations are masked. The examples number the model's.
void reconcile_resources(const std::vector<Example>& examples, Model& model);

}  // namespace foretune
