#include "tuner/scored.hpp"

#include <fmt/format.h>

#include <limits>
#include <set>

#include "kernels/launch/driver.hpp"
#include "predictor/network/network_codec.hpp"

namespace foretune::tuner {
namespace {

// With no --device: the GPU present if it was measured, else the first model's own devices, else all.
std::vector<Series> series_to_score(const Store& store, const Target& target, const Models& models,
                                    const CompareOptions& options) {
  std::vector<Series> all = select_series(store, target.name, selection_of(options.device, options.backend.cache));
  if (!options.device.empty()) return all;
  std::vector<std::vector<Device>> preferences = {models.front()->devices};
  if (!why_no_gpu() && !all.front().source_hash.empty())
    preferences.insert(preferences.begin(), {gpu_properties(options.backend.gpu)});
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
  model->shortlists = {};
  model->search.use_scorer = part != "scorer";
  if (part == "scorer") return model;
  model->search.beam = max_beam;
  model->search.margin = std::numeric_limits<float>::infinity();
  model->search.decoder_weight = 0;
  return model;
}

std::vector<std::size_t> sweeps_to_score(const Target& target, const Table& table,
                                         const std::vector<Predictor>& predictors, const CompareOptions& options,
                                         bool takes_incomplete = false) {
  std::set<Problem> wanted;
  for (ListedProblem& listed : target.problems(*table.spec, options.problems)) wanted.insert(std::move(listed.problem));
  std::set<Problem> unmeasured = wanted;
  std::vector<std::size_t> scored;
  std::size_t trained = 0;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    const Sweep& sweep = table.sweeps[i];
    if (!(sweep.is_complete || takes_incomplete) || (!wanted.empty() && !wanted.contains(sweep.problem))) continue;
    unmeasured.erase(sweep.problem);
    if (!options.only.empty() && sweep.is_test != (options.only == "test")) continue;
    if (predictors[sweep.device].model().was_trained_on(to_record(*table.spec, sweep.problem),
                                                        table.devices[sweep.device].name)) {
      ++trained;
    } else {
      scored.push_back(i);
    }
  }
  // Nobody can complete an imported table, so its best results stand in for the optimum.
  if (scored.empty() && !takes_incomplete && table.series.front().timer.starts_with("imported"))
    return sweeps_to_score(target, table, predictors, options, true);
  if (!unmeasured.empty())
    target.monitor.note(fmt::format("{} of the listed problems have no complete sweep, such as {}", unmeasured.size(),
                                    describe(*table.spec, *unmeasured.begin())));
  if (!wanted.empty() && trained > 0)
    target.monitor.note(
        fmt::format("{} of the listed problems are left out, because the model was trained on them", trained));
  if (!scored.empty()) return scored;
  throw NothingToCompare(
      trained > 0
          ? "the model was trained on every one of these problems; train with --holdout, or collect more with --test"
          : "there is no complete sweep to compare with; collect one");
}

}  // namespace

Scored::Scored(const Target& target, const CompareOptions& options) {
  Models models = target.models(options.model);
  for (auto& model : models) model = options.without.empty() ? model : without_part(*model, options.without);
  const Store store = target.measurements(options.db);
  table = target.table(store, series_to_score(store, target, models, options));
  for (const Device& device : table.devices)
    predictors.push_back(table.devices.size() == 1 ? target.predictor(models, device)
                                                   : Predictor(closest_model(models, device), device));
  sweeps = sweeps_to_score(target, table, predictors, options);
  result = score_sweeps(table, sweeps, predictors, {.top = options.top, .beam = options.beam});
  if (result.failed_choices > 0)
    target.monitor.note(fmt::format("{} choices have no time on their problem, and score as the slowest that has",
                                    result.failed_choices));
  if (!result.exhaustive)
    target.monitor.note("no complete sweep is left to score, so each share is of the best result that the table has");
  if (!result.best_fixed) target.monitor.note("the database has too few training problems to learn the baselines from");
}

}  // namespace foretune::tuner
