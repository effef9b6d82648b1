// Which model answers for a kernel, and whether it still describes that kernel.
#pragma once

#include <memory>
#include <vector>

#include <functional>
#include "kernels/kernel.hpp"
#include "predictor/model.hpp"

namespace foretune {

using Models = std::vector<std::shared_ptr<const Model>>;

/// The models that ship with a built-in kernel. The newest GPU's comes first, and answers where no device is named.
Models shipped_models(std::string_view kernel);
/// `models`, with the user's installed ones in place of those for the same GPU, and the other installed ones last.
/// One that is damaged or stale is passed over, and `note` is told.
Models with_installed(Models models, const Spec& spec, const std::function<void(const std::string&)>& note = {});

/// The shipped and the installed models of a built-in kernel.
Models builtin_models(const Kernel& kernel);

/// Those of a user's kernel: the file beside its spec, if there is one, and the installed ones. Throws InputError if
/// that file is damaged or stale, and nothing is installed.
Models own_models(const Kernel& kernel, const std::filesystem::path& beside,
                  const std::function<void(const std::string&)>& note = {});

/// The model with the device that is most like `device`. There must be one.
std::shared_ptr<const Model> closest_model(const Models& models, const Device& device);

/// Throws InputError if the model is of another kernel, or is stale.
void check_model_matches(const Model& model, const Spec& spec);

/// Whether it is a model of this built-in kernel as another release had it. It still predicts, by the spec that it
/// carries, but its configurations cannot be launched.
bool is_of_another_release(const Model& model, const Kernel& kernel);

}  // namespace foretune
