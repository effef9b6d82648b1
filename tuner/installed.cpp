// Lists and removes installed models.

#include <fmt/format.h>

#include <filesystem>

#include "kernels/installed_models.hpp"
#include "predictor/base/text.hpp"
#include "predictor/staleness.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {

std::vector<InstalledModel> installed_models(const InstalledOptions& options, const Monitor& monitor) {
  const Target target(options.kernel, monitor);
  std::vector<InstalledModel> listed;
  for (InstalledFile& file : installed_files(target.name, target.kernel ? target.kernel->spec.get() : nullptr)) {
    const Device device = file.model ? file.model->devices.front() : Device{file.path.stem()};
    if (!options.device.empty() && !device.answers_to(options.device)) continue;
    const std::string kernel = file.model ? file.model->spec->name : file.path.parent_path().filename().string();
    // Without its spec, nothing tells whether a user's kernel has changed.
    if (!target.kernel && file.model && is_builtin_kernel(kernel))
      file.fault = why_stale(*file.model, *Kernel::builtin(kernel).spec).value_or("");
    listed.push_back({kernel, device.name, file.path, file.fault});
  }
  return listed;
}

std::vector<InstalledModel> uninstall(const InstalledOptions& options, const Monitor& monitor) {
  if (options.kernel.empty()) throw InputError("say which kernel's models to remove; 'foretune installed' lists them");
  std::vector<InstalledModel> removed = installed_models(options, monitor);
  if (removed.empty()) {
    throw InputError(fmt::format("no model of {} is installed{}", quote(options.kernel),
                                 options.device.empty() ? "" : " for " + quote(options.device)));
  }
  for (const InstalledModel& each : removed) {
    if (std::error_code error; !std::filesystem::remove(each.file, error))
      throw InputError(fmt::format("cannot remove {}: {}", each.file, error.message()));
  }
  return removed;
}

}  // namespace foretune::tuner
