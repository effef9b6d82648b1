#include "tuner/vllm_table.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "datasets/exchange/vllm.hpp"
#include "datasets/store/combining.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t ranked_candidates = 64;

// On the whole database, and not kept.
Models trained_model(const Target& target, const ExportOptions& options, const std::string& beside) {
  const std::string file = concat(beside, '.', ::getpid(), ".ftm");
  train({.kernel = options.kernel, .db = options.db, .out = file, .learn = {.holdout = 0}}, target.monitor);
  Models models = {read_model(file)};
  std::filesystem::remove(file);
  return models;
}

const Device* find_device(const std::vector<Device>& devices, const std::string& name) {
  auto match = std::ranges::find(devices, usual_device_name(name), &Device::name);
  if (match == devices.end())
    match = std::ranges::find_if(devices, [&](const Device& each) { return is_same_device(each.name, name); });
  return match == devices.end() ? nullptr : &*match;
}

// With the name that its driver reports, which is the one that vLLM looks for.
Device card_named(const std::string& asked, const std::vector<Device>& measured, const Monitor& monitor) {
  const Device* own = find_device(measured, asked);
  const std::string name = usual_device_name(own != nullptr ? own->name : asked);
  const bool has_vendor = std::ranges::any_of(std::array{"NVIDIA", "Tesla", "Quadro", "AMD", "Radeon"},
                                              [&](const char* vendor) { return name.starts_with(vendor); });
  const std::optional<Device> card = vllm_card(name);
  if (card && (has_vendor || own != nullptr)) return *card;
  if (card) {
    throw InputError(fmt::format("--device is {}; give the whole name that nvidia-smi -L prints, such as 'NVIDIA L20'",
                                 quote(asked)));
  }
  if (own == nullptr) {
    throw InputError(fmt::format("the shared memory of {} is not known, and no table of it was imported: {}",
                                 quote(asked), unknown_name("device", asked, names_of(measured))));
  }
  monitor.note(fmt::format("the shared memory of {} is not known, so the entries are not checked against it", name));
  return {.name = name, .shared_bytes_per_block = std::numeric_limits<std::int64_t>::max()};
}

}  // namespace

std::string predicted_table(const Target& target, const ExportOptions& options, std::string& out) {
  VllmName name = VllmName::parse(out).value_or(VllmName{});
  if (!options.layer.empty()) name.fields = parse_assignments(options.layer);
  if (name.fields.empty())
    throw InputError("give the layer as words such as E=8 N=7168, or name the file as vLLM does");

  // The layer and the card are checked first, because training takes minutes.
  Models models = !options.model.empty() || options.db.empty() ? target.models(options.model) : Models();
  const std::vector<Series> series =
      models.empty() ? select_series(Store::read(options.db), target.name, {}) : std::vector<Series>();
  std::vector<Device> measured = models.empty() ? std::vector<Device>() : models.front()->devices;
  for (const Series& each : series) measured.push_back(each.device);
  Record example = name.fields;
  example.push_back({"M", 1});
  bind_problem(models.empty() ? *series.front().spec : *models.front()->spec, example);
  std::string asked = options.device.empty() ? name.device : options.device;
  if (asked.empty())
    asked = models.empty() && why_no_gpu() ? std::ranges::min(names_of(measured)) : choose_device("", models).name;
  const Device card = card_named(asked, measured, target.monitor);

  const bool is_folder = std::filesystem::is_directory(out);
  if (models.empty()) models = trained_model(target, options, is_folder ? out + "/table" : out);
  const Device* own = find_device(models.front()->devices, card.name);
  const Predictor predictor(models.front(), own != nullptr ? *own : card);
  if (own == nullptr) {
    target.monitor.note(
        fmt::format("there is no table of {}, so those of {} answer, with tiles that fit its {} KiB of shared memory",
                    card.name, predictor.model_device().name, card.shared_bytes_per_block >> 10));
  }
  name.device = card.name;
  if (is_folder) out = std::filesystem::path(out) / name.file_name(options.format == "sglang");
  return export_vllm(name.fields, card, [&](const Record& problem) {
    const Choice best = predictor.predict(problem);
    VllmCandidates candidates{{best.configuration()}, own != nullptr && best.source() == Source::measured};
    for (Record& other : predictor.predict(problem, {.top = ranked_candidates}).alternatives())
      candidates.configurations.push_back(std::move(other));
    return candidates;
  });
}

}  // namespace foretune::tuner
