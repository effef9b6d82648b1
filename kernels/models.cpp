#include "kernels/models.hpp"

#include <algorithm>

#include "foretune/gpu.hpp"
#include "kernels/embedded.hpp"
#include "kernels/installed_models.hpp"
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
  std::ranges::sort(models, std::greater<>(), [](const auto& model) {
    return std::pair(model->devices.front().architecture, model->devices.front().bandwidth_gb_per_s);
  });
  return models;
}

Models with_installed(Models models, const Spec& spec, const std::function<void(const std::string&)>& note) {
  for (const InstalledFile& file : installed_files(spec.name, &spec)) {
    if (!file.fault.empty()) {
      if (note) note(concat("the installed ", file.path.string(), " is not used: ", file.fault));
      continue;
    }
    const Device& device = file.model->devices.front();
    auto same = std::ranges::find_if(models, [&](const auto& model) {
      return std::ranges::any_of(model->devices, std::bind_front(&Device::same_hardware, &device));
    });
    if (same != models.end() && (*same)->devices.size() == 1) same = models.erase(same);
    models.insert(same, file.model);
  }
  return models;
}

Models builtin_models(const Kernel& kernel) { return with_installed(shipped_models(kernel.spec->name), *kernel.spec); }

Models own_models(const Kernel& kernel, const std::filesystem::path& beside,
                  const std::function<void(const std::string&)>& note) {
  std::error_code ignored;
  Models models;
  try {
    if (std::filesystem::exists(beside, ignored))
      check_model_matches(*models.emplace_back(read_model(beside)), *kernel.spec);
  } catch (const InputError& error) {
    models = with_installed({}, *kernel.spec, note);
    if (models.empty()) throw;
    if (note) note(concat(beside.string(), " is not used: ", error.what()));
    return models;
  }
  return with_installed(std::move(models), *kernel.spec, note);
}

std::shared_ptr<const Model> closest_model(const Models& models, const Device& device) {
  // Hopper's fastest schedules run on no other GPU, earlier or later, so its models mislead all of those.
  const auto is_hopper = [](const Device& each) { return each.architecture == 90; };
  const auto own_device = [&](const auto& model) { return model->devices[Device::closest(device, model->devices)]; };
  Models alike = models;
  std::erase_if(alike, [&](const auto& model) { return is_hopper(own_device(model)) != is_hopper(device); });
  if (alike.empty() || device.architecture == 0) alike = models;
  std::vector<Device> best;
  for (const auto& model : alike) best.push_back(own_device(model));
  return alike[Device::closest(device, best)];
}

void check_model_matches(const Model& model, const Spec& spec) {
  if (model.spec->name != spec.name)
    throw InputError(concat("the model is for ", model.spec->name, ", not ", spec.name));
  if (const auto reason = why_stale(model, spec))
    throw InputError(concat("the model no longer matches ", spec.origin, ": ", *reason, ". Collect and train again"));
}

bool is_of_another_release(const Model& model, const Kernel& kernel) {
  const Spec& spec = *kernel.spec;
  return kernel.folder.empty() && is_builtin_kernel(spec.name) && model.spec->name == spec.name &&
         why_stale(model, spec);
}

bool has_gpu() { return !why_no_gpu(); }

Device current_device() { return gpu_properties(current_gpu()); }

Predictor builtin_predictor(std::string_view kernel, const std::optional<Device>& device) {
  const Models models = builtin_models(Kernel::builtin(kernel));
  if (models.empty()) throw InputError(concat("no model ships for ", kernel));
  const Device target = device ? *device : has_gpu() ? current_device() : models.front()->devices.front();
  return {closest_model(models, target), target};
}

}  // namespace foretune
