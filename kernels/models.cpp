#include "kernels/models.hpp"

#include <algorithm>

#include "foretune/gpu.hpp"
#include "kernels/embedded.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/launch_digest.hpp"

namespace foretune {
namespace {

// Why `spec` would not launch this as the model's own spec does; empty if it would, or if it was never valid.
std::string difference(Evaluator& then, Evaluator& now, const Configuration& configuration) {
  then.set_configuration(configuration);
  if (then.broken_rule() != nullptr) return {};
  if (!now.bind(to_record(then.spec(), configuration))) return "is no longer a configuration";
  if (const Rule* rule = now.broken_rule()) return "now " + now.explain(*rule);
  return launch_digest(then) == launch_digest(now) ? "" : "is launched differently";
}

}  // namespace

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
  if (model.spec->document.encode() == spec.document.encode()) return;
  const auto stale = [&](const std::string& reason) {
    return InputError(concat("the model no longer matches ", spec.origin, ": ", reason, ". Collect and train again"));
  };
  if (model.spec->launches.empty() != spec.launches.empty()) throw stale("only one of them describes launches");
  Evaluator then(*model.spec, model.devices.front());
  Evaluator now(spec, model.devices.front());
  for (const Problem& problem : model.examples) {
    then.set_problem(problem);
    try {
      now.set_problem(bind_problem(spec, to_record(*model.spec, problem)));
    } catch (const InputError& error) {
      throw stale(error.what());
    }
    for (const Configuration& configuration : model.configurations) {
      const std::string reason = difference(then, now, configuration);
      if (!reason.empty())
        throw stale(
            concat("for ", describe(*model.spec, problem), ", ", describe(*model.spec, configuration), " ", reason));
    }
  }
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
