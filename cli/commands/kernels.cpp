#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "foretune/gpu.hpp"
#include "predictor/base/text.hpp"
#include "tuner/target.hpp"

namespace foretune::cli {
namespace {

int list_kernels(const std::string& db, const Invocation& invocation) {
  Document::Array listed;
  std::vector<std::vector<std::string>> rows = {{"kernel", db.empty() ? "models" : "measured on", "description"}};
  const auto add = [&](const Spec& spec, const std::vector<std::string>& devices) {
    rows.push_back({spec.name, devices.empty() ? "none" : join(devices, ", "), spec.description});
    listed.push_back(Document::table({{"name", spec.name},
                                      {"devices", Document::array(devices)},
                                      {"description", spec.description},
                                      {"problem", Document::array(names_of(spec.fields))},
                                      {"parameters", Document::array(names_of(spec.parameters))}}));
  };
  if (db.empty()) {
    for (const std::string& name : builtin_kernel_names()) {
      std::vector<std::string> devices;
      for (const auto& model : builtin_models(Kernel::builtin(name))) {
        for (const Device& device : model->devices) devices.push_back(device.short_name());
      }
      add(*Kernel::builtin(name).spec, devices);
    }
  } else {
    const Store store = Store::read(db);
    for (const std::string& name : store.kernel_names()) {
      const std::vector<Series> series = store.current_series(name);
      std::vector<std::string> devices;
      devices.reserve(series.size());
      for (const Series& each : series)
        devices.push_back(each.device.short_name() + (each.cache == "warm" ? " (warm)" : ""));
      if (!series.empty()) add(*series.front().spec, devices);
    }
  }
  const Document gpu = invocation.json && has_gpu() ? Document(current_device().name) : Document();
  invocation.json ? print_json(Document::table({{"kernels", listed}, {"gpu", gpu}})) : print_table(rows, 3);
  return 0;
}

}  // namespace

Command kernels_command() {
  return command("kernels", "List kernels, with the devices that have models", list_kernels, [](std::string& db) {
    return Flags{{"--db", &db, "DB", "List this database's kernels instead"}};
  });
}

}  // namespace foretune::cli
