// Which model answers for a kernel, and whether it still describes that kernel.
#pragma once

#include <memory>
#include <vector>

#include "kernels/kernel.hpp"
#include "predictor/model.hpp"

namespace foretune {

using Models = std::vector<std::shared_ptr<const Model>>;

/// The models that ship with a built-in kernel. The newest GPU's comes first, and answers where no device is named.
Models shipped_models(std::string_view kernel);
/// The model with the device that is most like `device`. There must be one.
std::shared_ptr<const Model> closest_model(const Models& models, const Device& device);

/// Throws InputError if the model is of another kernel, or is stale.
void check_model_matches(const Model& model, const Spec& spec);

}  // namespace foretune
