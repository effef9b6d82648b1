#include "tuner/target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "collector/carry_over.hpp"
#include "datasets/shipped.hpp"
#include "datasets/text/compression.hpp"
#include "kernels/hooks.hpp"
#include "kernels/launch/driver.hpp"
#include "kernels/peer.hpp"
#include "predictor/base/text.hpp"
#include "tuner/drafts/t1.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t staleness_sample = 6;

InputError unknown_kernel(const std::string& name, std::string_view advice) {
  const std::vector<std::string> names = builtin_kernel_names();
  return InputError{nearest_name(name, names) ? unknown_name("kernel", name, names)
                                              : fmt::format("{}. {}", unknown_name("kernel", name, names), advice)};
}

void report_staleness(const Store& store, const Series& series, const Kernel& kernel, const Warn& note) {
  if (series.source_hash.empty() || kernel.spec->launches.empty() || is_callers(series)) return;
  const auto changed = changed_binaries(store, series, kernel, staleness_sample);
  if (!changed) {
    note(
        fmt::format("the source of {} has changed since it was measured on {}, and whether its code has cannot be told",
                    kernel.spec->name, series.device.name));
  } else if (!changed->empty()) {
    note(fmt::format("the measurements on {} are stale: {}now compiles to other code. Collect again",
                     series.device.name, changed->front()));
  }
}

Describe describer_of(const std::optional<Kernel>& kernel) {
  if (!kernel || kernel->spec->describer.empty()) return {};
  // Lists often name one file several times in a row.
  return [of = *kernel, last = std::make_shared<Operand>()](const std::filesystem::path& file, Record given) {
    if (last->name != file.string()) *last = {file, read_input(file)};
    return call_describer(of, *last, std::move(given));
  };
}

}  // namespace

Target::Target(const std::string& name_or_file, Monitor watching)
    : name(name_or_file), is_builtin(is_builtin_kernel(name)), monitor(std::move(watching)) {
  std::error_code ignored;
  if (!is_builtin && !lowercase(name).ends_with(".toml") && !is_t1_file(name) &&
      !std::filesystem::is_regular_file(name, ignored))
    return;
  kernel = is_builtin         ? Kernel::builtin(name)
           : is_t1_file(name) ? Kernel::read(name, spec_of_t1(name, std::filesystem::path(name).parent_path()))
                              : Kernel::read(name);
  default_model = std::filesystem::path(name).replace_extension(".ftm");
  name = kernel->spec->name;
}

const Kernel& Target::runnable() const {
  if (!kernel) throw unknown_kernel(name, "Give the spec file of a kernel of your own");
  if (kernel->spec->launches.empty())
    throw InputError(kernel->spec->origin + ": the spec has no [launch], so there is nothing to run");
  return *kernel;
}

Models Target::find_models(const std::string& file) const {
  if (file.empty() && !kernel) throw unknown_kernel(name, "For any other, give --model");
  if (file.empty()) {
    return is_builtin ? with_installed(shipped_models(name), *kernel->spec, monitor.note)
                      : own_models(*kernel, default_model, monitor.note);
  }
  const auto model = read_model(file);
  if (model->spec->name != name)
    throw InputError(fmt::format("{} is a model of {}, not of {}", file, model->spec->name, quote(name)));
  if (kernel && is_of_another_release(*model, *kernel)) {
    monitor.note(
        fmt::format("{} is a model of another release's {}. It still predicts and serves as --from, but launches use "
                    "this release's models",
                    file, name));
  } else if (kernel) {
    check_model_matches(*model, *kernel->spec);
  }
  return {model};
}

std::shared_ptr<const Model> Target::earlier_model(const std::string& from, const Device& device) const {
  return from == model_in_use ? closest_model(models(""), device) : read_model(from);
}

Models Target::models(const std::string& file) const {
  Models found = find_models(file);
  if (found.empty()) throw InputError(name + " has no model yet; give --model, or make one with 'foretune tune'");
  return found;
}

Models Target::models_to_launch(const std::string& file) const {
  const Models found = models(file);
  return is_of_another_release(*found.front(), runnable()) ? models("") : found;
}

Predictor Target::predictor(const Models& models, const Device& device) const {
  Predictor made(closest_model(models, device), device);
  if (!device.same_hardware(made.model_device())) {
    monitor.note(
        fmt::format("there is no model for {}, so that of {} answers, within this device's limits. "
                    "'foretune tune {} --budget 2m --install' makes one",
                    device.name, made.model_device().name,
                    is_builtin ? name
                    : kernel   ? kernel->spec->origin
                               : name));
  }
  return made;
}

Store Target::measurements(const std::string& db) const {
  if (!db.empty()) return Store::read(db);
  if (!kernel) throw unknown_kernel(name, "For any other, give --db");
  const auto shipped = is_builtin ? shipped_measurements(name) : std::nullopt;
  if (!shipped) throw InputError(fmt::format("no measurements of {} come with foretune; give --db", name));
  return Store::read(*shipped);
}

Table Target::table(const Store& store, std::vector<Series> series) const {
  for (std::size_t i = 0; kernel && i < series.size(); ++i) report_staleness(store, series[i], *kernel, monitor.note);
  const auto spec = kernel ? kernel->spec : series.front().spec;
  Table loaded = load_table(store, series, spec);
  if (loaded.sweeps.empty() && is_builtin) {
    monitor.note(
        fmt::format("{} holds another release's {}, and is read by the spec that it carries", store.origin(), name));
    loaded = load_table(store, series, series.front().spec);
  }
  if (!loaded.sweeps.empty()) return loaded;
  throw InputError(
      fmt::format("{} has no successful measurement that matches the spec of {}. Collect again", store.origin(), name));
}

std::vector<ListedProblem> Target::problems(const Spec& spec, const Problems& list) const {
  const Describe describe = describer_of(kernel);
  std::vector<ListedProblem> listed;
  if (!list.file.empty()) listed = read_problems(spec, list.file, monitor.note, describe);
  for (const Record& record : list.records) listed.push_back(list_problem(spec, record, describe));
  return listed;
}

std::vector<ListedProblem> Target::problems_or_tests(const Spec& spec, const Problems& list) const {
  if (!list.empty()) return problems(spec, list);
  const auto shipped = is_builtin ? shipped_test_problems(name) : std::nullopt;
  if (!shipped) throw InputError(fmt::format("no test problems of {} come with foretune; give --problems", name));
  return read_problems(spec, *shipped, monitor.note);
}

std::unique_ptr<Backend> Target::backend(const BackendOptions& options, const std::string& device) const {
  if (!options.replay.empty()) return replay_backend(options.replay, name, kernel, selection_of(device, options.cache));
  RigSettings settings = rig_settings(options);
  settings.times_vendor = is_builtin && has_vendor(name) && !options.no_vendor;
  auto opened = options.launcher ? caller_backend(kernel ? *kernel : runnable(), *options.launcher, settings, device)
                                 : gpu_backend(runnable(), settings, build_settings(options));
  const Device& here = opened->identity().device;
  if (!device.empty() && !here.answers_to(device) && !Device::named(device).same_hardware(here))
    throw InputError(fmt::format("--device is {}, but the GPU here is {}", device, here.name));
  if (opened->identity().timer.ends_with("events") && options.timer != "events")
    monitor.note("CUPTI is unavailable, so times come from events, which add about 3 µs to each");
  return opened;
}

Device choose_device(const std::string& name, const Models& models) {
  if (name.empty()) {
    if (!why_no_gpu()) return gpu_properties(0);
    if (models.empty()) throw InputError("there is no GPU here, so say which device with --device");
    return models.front()->devices.front();
  }
  std::vector<Device> devices;
  for (const auto& model : models) devices.insert(devices.end(), model->devices.begin(), model->devices.end());
  devices.insert(devices.end(), Device::known().begin(), Device::known().end());
  std::vector<std::string> names;
  for (const Device& device : devices) {
    if (device.answers_to(name)) return device;
    if (std::ranges::count(names, device.short_name()) == 0) names.push_back(device.short_name());
  }
  throw InputError(unknown_name("device", name, names));
}

TableSelection selection_of(const std::string& device, const std::string& cache) {
  if (cache.empty()) return {device};
  return {device, cache == "warm" ? CacheState::warm : CacheState::cold};
}

RigSettings rig_settings(const BackendOptions& options) {
  return {options.gpu, options.cache == "warm" ? CacheState::warm : CacheState::cold, options.timeout,
          options.timer == "events"};
}

std::vector<int> parse_gpus(const std::string& list) {
  std::vector<int> gpus;
  if (lowercase(list) == "all") {
    gpus.resize(why_no_gpu() ? 1 : gpu_count());
    std::iota(gpus.begin(), gpus.end(), 0);
    return gpus;
  }
  for (const std::string_view part : split(list, ',')) {
    const auto gpu = parse_integer(trim(part));
    if (!gpu || *gpu < 0 || *gpu > 1023)
      throw InputError(fmt::format("--devices is {}; give numbers parted by commas, or 'all'", quote(list)));
    gpus.push_back(static_cast<int>(*gpu));
  }
  return gpus;
}

Configuration predicted_configuration(const Predictor& predictor, const Problem& problem, Evaluator& evaluator) {
  return evaluator.bind(predictor.predict(to_record(evaluator.spec(), problem)).configuration()).value();
}

std::string helper_program(const std::string& name, std::string_view needs) {
  const std::filesystem::path path = program_folder() / name;
  if (std::filesystem::exists(path)) return path;
  throw Error(fmt::format("{} is missing. Building it needs {}; scripts/setup says more", path.string(), needs));
}

}  // namespace foretune::tuner
