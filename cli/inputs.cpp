#include "cli/inputs.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <numeric>

#include "cli/console.hpp"
#include "collector/carry_over.hpp"
#include "datasets/shipped.hpp"
#include "datasets/text/compression.hpp"
#include "kernels/hooks.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t staleness_sample = 6;

InputError unknown_kernel(const std::string& name, std::string_view advice) {
  const std::vector<std::string> names = builtin_kernel_names();
  return InputError{nearest_name(name, names) ? unknown_name("kernel", name, names)
                                              : fmt::format("{}. {}", unknown_name("kernel", name, names), advice)};
}

void report_staleness(const Store& store, const Series& series, const Kernel& kernel) {
  if (series.source_hash.empty() || kernel.spec->launches.empty()) return;
  const auto changed = changed_binaries(store, series, kernel, staleness_sample);
  if (!changed) {
    note(fmt::format("the source of {} and the compiler have both changed since it was measured on {}",
                     kernel.spec->name, series.device.name));
  } else if (!changed->empty()) {
    note(fmt::format("the measurements on {} are stale: {}now compiles to other code. Collect again",
                     series.device.name, changed->front()));
  }
}

}  // namespace

const Kernel& Target::runnable() const {
  if (!kernel) throw unknown_kernel(name, "Give the spec file of a kernel of your own");
  if (kernel->spec->launches.empty())
    throw InputError(kernel->spec->origin + ": the spec has no [launch], so there is nothing to run");
  return *kernel;
}

Describe Target::describer() const {
  if (!kernel || kernel->spec->describer.empty()) return {};
  // Lists often name one file several times in a row.
  return [of = *kernel, last = std::make_shared<Operand>()](const std::filesystem::path& file, Record given) {
    if (last->name != file.string()) *last = {file, read_input(file)};
    return call_describer(of, *last, std::move(given));
  };
}

Target find_target(const Arguments& arguments) {
  const std::string& name = arguments.kernel;
  if (is_builtin_kernel(name)) return {name, Kernel::builtin(name), true, name + ".ftm"};
  std::error_code ignored;
  if (!lowercase(name).ends_with(".toml") && !std::filesystem::is_regular_file(name, ignored))
    return {name, std::nullopt, false, {}};
  Kernel kernel = Kernel::read(name);
  return {kernel.spec->name, std::move(kernel), false, std::filesystem::path(name).replace_extension(".ftm")};
}

Models find_models(const Target& target, const std::string& model_file) {
  Models models;
  std::error_code ignored;
  if (!model_file.empty()) {
    models = {read_model(model_file)};
  } else if (target.is_builtin) {
    models = shipped_models(target.name);
  } else if (!target.kernel) {
    throw unknown_kernel(target.name, "For any other, give --model");
  } else if (std::filesystem::exists(target.default_model, ignored)) {
    models = {read_model(target.default_model)};
  }
  for (const auto& model : models) {
    if (model->spec->name != target.name)
      throw InputError(fmt::format("{} is a model of {}, not of {}",
                                   model_file.empty() ? target.default_model.string() : model_file, model->spec->name,
                                   quote(target.name)));
    if (target.kernel) check_model_matches(*model, *target.kernel->spec);
  }
  return models;
}

Models require_models(const Target& target, const std::string& model_file) {
  Models models = find_models(target, model_file);
  if (models.empty())
    throw InputError(fmt::format("{} has no model yet; give --model, or make one with 'foretune tune'", target.name));
  return models;
}

Device choose_device(const Arguments& arguments, const Models& models) {
  std::vector<std::string> names;
  for (const auto& model : models) {
    for (const Device& device : model->devices) {
      if (!arguments.device.empty() && device.answers_to(arguments.device)) return device;
      names.push_back(device.short_name());
    }
  }
  if (!arguments.device.empty()) {
    if (const auto known = Device::find(arguments.device)) return *known;
    for (const Device& device : Device::known()) {
      if (std::find(names.begin(), names.end(), device.short_name()) == names.end())
        names.push_back(device.short_name());
    }
    throw InputError(unknown_name("device", arguments.device, names));
  }
  if (!why_no_gpu()) return gpu_properties(arguments.gpu);
  if (models.empty()) throw InputError("there is no GPU here, so say which device with --device");
  return models.front()->devices.front();
}

Predictor make_predictor(const Models& models, const Device& device) {
  Predictor predictor(closest_model(models, device), device);
  if (!device.same_hardware(predictor.model_device())) {
    note(fmt::format(
        "there is no model for {}, so that of {} answers, within this device's limits. 'foretune tune' makes one",
        device.name, predictor.model_device().name));
  }
  return predictor;
}

Store open_measurements(const Target& target, const Arguments& arguments) {
  if (!arguments.db.empty()) return Store::read(arguments.db);
  if (!target.kernel) throw unknown_kernel(target.name, "For any other, give --db");
  const auto shipped = target.is_builtin ? shipped_measurements(target.name) : std::nullopt;
  if (!shipped) throw InputError(fmt::format("no measurements of {} come with foretune; give --db", target.name));
  return Store::read(*shipped);
}

TableSelection selection_of(const Arguments& arguments) {
  if (arguments.cache.empty()) return {arguments.device};
  return {arguments.device, arguments.cache == "warm" ? CacheState::warm : CacheState::cold};
}

Table table_of(const Store& store, const Target& target, std::vector<Series> series) {
  if (target.kernel) {
    for (const Series& each : series) report_staleness(store, each, *target.kernel);
  }
  const auto spec = target.kernel ? target.kernel->spec : series.front().spec;
  Table table = load_table(store, std::move(series), spec);
  if (table.sweeps.empty()) {
    throw InputError(fmt::format("{} has no successful measurement that matches the spec of {}. Collect again",
                                 store.origin(), target.name));
  }
  return table;
}

std::vector<ListedProblem> listed_or_test_problems(const Target& target, const Spec& spec, const Arguments& arguments) {
  if (!arguments.problems.empty()) return read_problems(spec, arguments.problems, note, target.describer());
  const auto shipped = target.is_builtin ? shipped_test_problems(target.name) : std::nullopt;
  if (!shipped)
    throw InputError(fmt::format("no test problems of {} come with foretune; give --problems", target.name));
  return read_problems(spec, *shipped, note);
}

void check_output(const std::string& out, const std::vector<std::string>& inputs) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto is_out = [&](const std::string& input) {
    return !input.empty() &&
           fs::weakly_canonical(fs::absolute(input), ignored) == fs::weakly_canonical(fs::absolute(out), ignored);
  };
  if (out.empty() || fs::is_directory(out, ignored))
    throw InputError(fmt::format("cannot write {}: it is not a file's name", quote(out)));
  if (std::any_of(inputs.begin(), inputs.end(), is_out) || read_start(out, 15) == "SQLite format 3") {
    throw InputError(fmt::format("{} holds measurements, and is not written over", out));
  }
  if (!fs::is_other(out, ignored) && ::access(fs::absolute(out).parent_path().c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot write {}: {}", out, system_error_text()));
  }
}

Configuration predicted_configuration(const Predictor& predictor, const Problem& problem, Evaluator& evaluator) {
  return evaluator.bind(predictor.predict(to_record(evaluator.spec(), problem)).configuration()).value();
}

Kernel kernel_to_measure(const Target& target, const Arguments& arguments) {
  if (arguments.replay.empty()) return target.runnable();
  if (target.kernel) return *target.kernel;
  return {select_series(Store::read(arguments.replay), target.name, selection_of(arguments)).front().spec, {}, {}};
}

WorkerCommand worker_command() { return {program_folder() / "foretune", "worker"}; }

std::vector<int> chosen_gpus(const Arguments& arguments) {
  if (arguments.devices.empty()) return {arguments.gpu};
  std::vector<int> gpus;
  if (lowercase(arguments.devices) == "all") {
    gpus.resize(arguments.replay.empty() ? gpu_count() : 1);
    std::iota(gpus.begin(), gpus.end(), 0);
    return gpus;
  }
  for (const std::string_view part : split(arguments.devices, ',')) {
    const auto gpu = parse_integer(trim(part));
    if (!gpu || *gpu < 0 || *gpu > 1023)
      throw InputError(
          fmt::format("--devices is {}; give numbers parted by commas, or 'all'", quote(arguments.devices)));
    gpus.push_back(static_cast<int>(*gpu));
  }
  return gpus;
}

RigSettings rig_settings(const Arguments& arguments) {
  return {arguments.gpu,
          selection_of(arguments).cache.value_or(CacheState::cold),
          parse_duration(arguments.timeout, "--timeout"),
          arguments.timer == "events",
          arguments.replay,
          arguments.device};
}

BuildSettings build_settings(const Arguments& arguments) {
  auto bar = std::make_shared<std::optional<ProgressBar>>();
  return {parse_duration(arguments.compile_timeout, "--compile-timeout"), arguments.jobs,
          [bar](std::size_t done, std::size_t total) {
            if (done == 1) bar->emplace("compiling");
            (*bar)->update(static_cast<double>(done) / static_cast<double>(total),
                           fmt::format("{} of {} binaries", done, total));
            if (done == total) bar->reset();
          }};
}

}  // namespace foretune
