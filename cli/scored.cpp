#include "cli/scored.hpp"

#include <fmt/core.h>

#include <limits>
#include <set>

#include "cli/console.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/network/network_codec.hpp"

namespace foretune {
namespace {

// With no --device: the GPU present if it was measured, else the first model's own devices, else all.
std::vector<Series> series_to_score(const Store& store, const Target& target, const Models& models,
                                    const Arguments& arguments) {
  std::vector<Series> all = select_series(store, target.name, selection_of(arguments));
  if (!arguments.device.empty()) return all;
  std::vector<std::vector<Device>> preferences = {models.front()->devices};
  if (!why_no_gpu() && !all.front().source_hash.empty())
    preferences.insert(preferences.begin(), {gpu_properties(arguments.gpu)});
  for (const std::vector<Device>& devices : preferences) {
    std::vector<Series> matching = all;
    std::erase_if(matching, [&](const Series& series) {
      return !series.device.same_hardware(devices[Device::closest(series.device, devices)]);
    });
    if (!matching.empty() && !all.front().spec->split_by_device) return matching;
  }
  return all;
}

// With no decoder to narrow them, the scorer ranks all valid configurations.
std::shared_ptr<const Model> without_part(const Model& whole, const std::string& part) {
  if (!whole.search.use_scorer) throw InputError("the model has only one part");
  auto model = std::make_shared<Model>(whole);
  model->search.use_scorer = part != "scorer";
  if (part == "scorer") return model;
  model->search.beam = max_beam;
  model->search.margin = std::numeric_limits<float>::infinity();
  model->search.decoder_weight = 0;
  return model;
}

std::vector<std::size_t> sweeps_to_score(const Target& target, const Table& table,
                                         const std::vector<Predictor>& predictors, const Arguments& arguments) {
  std::set<Problem> wanted;
  if (!arguments.problems.empty()) {
    for (ListedProblem& listed : read_problems(*table.spec, arguments.problems, note, target.describer()))
      wanted.insert(std::move(listed.problem));
  }
  std::set<Problem> unmeasured = wanted;
  std::vector<std::size_t> scored;
  std::size_t trained = 0;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    const Sweep& sweep = table.sweeps[i];
    if (!sweep.is_complete || (!wanted.empty() && !wanted.contains(sweep.problem))) continue;
    unmeasured.erase(sweep.problem);
    if (!arguments.only.empty() && sweep.is_test != (arguments.only == "test")) continue;
    if (predictors[sweep.device].model().was_trained_on(to_record(*table.spec, sweep.problem),
                                                        table.devices[sweep.device].name)) {
      ++trained;
    } else {
      scored.push_back(i);
    }
  }
  if (!unmeasured.empty())
    note(fmt::format("{} of the listed problems have no complete sweep, such as {}", unmeasured.size(),
                     describe(*table.spec, *unmeasured.begin())));
  if (!wanted.empty() && trained > 0)
    note(fmt::format("{} of the listed problems are left out, because the model was trained on them", trained));
  if (!scored.empty()) return scored;
  throw InputError(
      trained > 0
          ? "the model was trained on every one of these problems; train with --holdout, or collect more with --test"
          : "there is no complete sweep to compare with; collect one");
}

}  // namespace

Scored::Scored(const Target& target, const Arguments& arguments) {
  Models models = require_models(target, arguments.model);
  if (arguments.without.size() > 1) throw InputError("--without takes one part");
  for (const std::string& part : arguments.without) {
    for (auto& model : models) model = without_part(*model, part);
  }
  const Store store = open_measurements(target, arguments);
  table = table_of(store, target, series_to_score(store, target, models, arguments));
  for (const Device& device : table.devices) {
    predictors.push_back(table.devices.size() == 1 ? make_predictor(models, device)
                                                   : Predictor(closest_model(models, device), device));
    devices.push_back(device.name);
  }
  comparison = compare(table, sweeps_to_score(target, table, predictors, arguments), predictors,
                       {.top = arguments.top, .beam = arguments.beam});
  if (comparison.failed_choices > 0)
    note(fmt::format("{} choices have no time on their problem, and score as the slowest that has",
                     comparison.failed_choices));
}

}  // namespace foretune
