#include "kernels/models.hpp"

#include <algorithm>

#include "foretune/gpu.hpp"
#include "kernels/embedded.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"
#include "predictor/staleness.hpp"

namespace foretune {

Models shipped_models(std::string_view kernel) {
  Models models;
  for (const EmbeddedFile& file : kernel_files()) {
    if (file.path.starts_with(concat("kernels/", kernel, "/")) && file.path.ends_with(".ftm")) {
      models.push_back(decode_model(file.bytes, std::string(file.path)));
    }
  }
  std::ranges::sort(models, std::greater<>(), [](const auto& model) { return model->devices.front().name; });
  return models;
}

std::shared_ptr<const Model> closest_model(const Models& models, const Device& device) {
  std::vector<Device> best;
  for (const auto& model : models) best.push_back(model->devices[Device::closest(device, model->devices)]);
  return models[Device::closest(device, best)];
}

void check_model_matches(const Model& model, const Spec& spec) {
  if (model.spec->name != spec.name)
    throw InputError(concat("the model is for ", model.spec->name, ", not ", spec.name));
  if (const auto reason = why_stale(model, spec))
    throw InputError(concat("the model no longer matches ", spec.origin, ": ", *reason, ". Collect and train again"));
}

bool has_gpu() { return !why_no_gpu(); }

Device current_device() { return gpu_properties(current_gpu()); }

Predictor builtin_predictor(std::string_view kernel, const std::optional<Device>& device) {
  const Models models = shipped_models(Kernel::builtin(kernel).spec->name);
  if (models.empty()) throw InputError(concat("no model ships for ", kernel));
  const Device target = device ? *device : has_gpu() ? current_device() : models.front()->devices.front();
  return {closest_model(models, target), target};
}

}  // namespace foretune
