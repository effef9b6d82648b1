#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "foretune/gpu.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

void kernels_command(const Arguments& arguments) {
  Document::Array listed;
  std::vector<std::vector<std::string>> rows = {
      {"kernel", arguments.db.empty() ? "models" : "measured on", "description"}};
  const auto add = [&](const Spec& spec, const std::vector<std::string>& devices) {
    rows.push_back({spec.name, devices.empty() ? "none" : join(devices, ", "), spec.description});
    listed.push_back(Document::table({{"name", spec.name},
                                      {"devices", Document::array(devices)},
                                      {"description", spec.description},
                                      {"problem", Document::array(names_of(spec.fields))},
                                      {"parameters", Document::array(names_of(spec.parameters))}}));
  };
  if (arguments.db.empty()) {
    for (const std::string& name : builtin_kernel_names()) {
      std::vector<std::string> devices;
      for (const auto& model : shipped_models(name)) {
        for (const Device& device : model->devices) devices.push_back(device.short_name());
      }
      add(*Kernel::builtin(name).spec, devices);
    }
  } else {
    const Store store = Store::read(arguments.db);
    for (const std::string& name : store.kernel_names()) {
      const std::vector<Series> series = store.current_series(name);
      std::vector<std::string> devices;
      devices.reserve(series.size());
      for (const Series& each : series)
        devices.push_back(each.device.short_name() + (each.cache == "warm" ? " (warm)" : ""));
      if (!series.empty()) add(*series.front().spec, devices);
    }
  }
  if (arguments.json) {
    return print_json(
        Document::table({{"kernels", listed}, {"gpu", has_gpu() ? Document(current_device().name) : Document()}}));
  }
  print_table(rows, 3);
}

}  // namespace foretune
