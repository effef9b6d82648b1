#include <fmt/core.h>

#include <set>

#include "cli/commands/commands.hpp"
#include "cli/comparison.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "collector/station.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t live_repeats = 9;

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

// The winner's time over the predicted configuration's, both measured now.
std::vector<double> time_afresh(const Target& target, const Table& table, const Comparison& comparison,
                                const Arguments& arguments) {
  RigSettings settings = rig_settings(arguments);
  settings.cache = table.series.front().cache == "warm" ? CacheState::warm : CacheState::cold;
  if (settings.replay_device.empty()) settings.replay_device = table.devices.front().name;
  Station station(worker_command(), target.runnable(), settings);
  if (!station.identity().device.same_hardware(table.devices.front())) {
    note(fmt::format("the winners are those of {}, and are timed on {}", table.devices.front().name,
                     station.identity().device.name));
  }
  ProgressBar bar("timing");
  std::vector<double> shares;
  Evaluator evaluator(*table.spec, station.identity().device);
  for (const ComparedCase& each : comparison.cases) {
    if (!each.sweep->operand.empty() && !find_operand(each.sweep->operand))
      throw InputError(missing_operand(each.sweep->operand));
    const std::vector<Configuration> pair = {each.predicted, table.configurations[each.sweep->winner]};
    evaluator.set_problem(each.sweep->problem);
    for (const Configuration& configuration : pair) {
      evaluator.set_configuration(configuration);
      if (const Rule* rule = evaluator.broken_rule()) {
        throw InputError(fmt::format("on this GPU, {} {}; collect here first", describe(*table.spec, configuration),
                                     evaluator.explain(*rule)));
      }
    }
    const auto results = station.measure({each.sweep->problem, each.sweep->operand}, 0, pair, live_repeats);
    for (std::size_t i = 0; i < pair.size(); ++i) {
      if (results[i].outcome == Outcome::ok) continue;
      throw Error(fmt::format("{} on {}: {}: {}", describe(*table.spec, pair[i]),
                              describe(*table.spec, each.sweep->problem), to_string(results[i].outcome),
                              results[i].detail));
    }
    shares.push_back(results[1].time_us / results[0].time_us);
    bar.update(static_cast<double>(shares.size()) / static_cast<double>(comparison.cases.size()),
               fmt::format("{} problems", shares.size()));
  }
  return shares;
}

Document to_document(const Score& score) {
  const auto share = [&](double Shares::*member) {
    return score.shares ? Document((*score.shares).*member) : Document();
  };
  return Document::table({{"geomean", share(&Shares::geomean)},
                          {"p5", share(&Shares::p5)},
                          {"worst", share(&Shares::worst)},
                          {"exact", score.exact},
                          {"parameter_accuracy", score.parameter_accuracy}});
}

Document to_document(const Foresight& foresight) {
  return Document::table({{"mean_expected_share", foresight.mean_expected_share},
                          {"mean_share", foresight.mean_share},
                          {"loss_in_least_trusted_tenth", foresight.loss_in_least_trusted_tenth}});
}

std::vector<std::string> row_of(std::string label, const Score& score) {
  const auto share = [&](double Shares::*member) {
    return score.shares ? fmt::format("{:.4f}", (*score.shares).*member) : "-";
  };
  return {std::move(label),
          share(&Shares::geomean),
          share(&Shares::p5),
          share(&Shares::worst),
          fmt::format("{:.1f}%", 100 * score.exact),
          fmt::format("{:.1f}%", 100 * score.parameter_accuracy)};
}

Document cases_of(const Table& table, const Comparison& comparison, const std::vector<double>& live) {
  Document::Array cases;
  for (const ComparedCase& each : comparison.cases) {
    Document entry = Document::table({{"problem", to_record(*table.spec, each.sweep->problem)},
                                      {"config", to_record(*table.spec, each.predicted)},
                                      {"winner", to_record(*table.spec, table.configurations[each.sweep->winner])},
                                      {"best_us", time_of(each.sweep->timings, each.sweep->winner)},
                                      {"share", each.share},
                                      {"expected_share", each.expected_share}});
    if (!live.empty()) entry.set("live_share", live[cases.size()]);
    cases.push_back(std::move(entry));
  }
  return cases;
}

}  // namespace

void compare_command(const Arguments& arguments) {
  const Target target = find_target(arguments);
  if (const auto reason = arguments.live && arguments.replay.empty() ? why_no_gpu() : std::nullopt)
    throw InputError("--live needs a GPU: " + *reason);
  const Models models = require_models(target, arguments.model);
  const Store store = open_measurements(target, arguments);
  const Table table = table_of(store, target, series_to_score(store, target, models, arguments));
  std::vector<Predictor> predictors;
  std::vector<std::string> devices;
  for (const Device& device : table.devices) {
    predictors.push_back(table.devices.size() == 1 ? make_predictor(models, device)
                                                   : Predictor(closest_model(models, device), device));
    devices.push_back(device.name);
  }
  const Comparison comparison = compare(table, sweeps_to_score(target, table, predictors, arguments), predictors,
                                        {.top = arguments.top, .beam = arguments.beam});
  if (comparison.failed_choices > 0)
    note(fmt::format("{} choices have no time on their problem, and score as the slowest that has",
                     comparison.failed_choices));
  const std::vector<double> live =
      arguments.live ? time_afresh(target, table, comparison, arguments) : std::vector<double>();
  const std::optional<Foresight> foresight = foresight_of(comparison.cases);
  Score live_score = comparison.model;
  if (arguments.live) live_score.shares = summarise(live);

  if (arguments.json) {
    return print_json(
        Document::table({{"problems", comparison.cases.size()},
                         {"model", to_document(comparison.model)},
                         {"best_fixed", to_document(comparison.best_fixed)},
                         {"nearest", to_document(comparison.nearest)},
                         {"remeasured", comparison.remeasured ? to_document(*comparison.remeasured) : Document()},
                         {"best_of_top", to_document(comparison.best_of_top)},
                         {"live", arguments.live ? to_document(live_score) : Document()},
                         {"expected", foresight ? to_document(*foresight) : Document()},
                         {"failed_choices", comparison.failed_choices},
                         {"devices", Document::array(devices)},
                         {"cases", cases_of(table, comparison, live)}}));
  }
  print_table({{fmt::format("{} on {}: share of the exhaustive optimum on {} problems that the model never saw",
                            target.name, devices.size() > 3 ? concat(devices.size(), " devices") : join(devices, ", "),
                            comparison.cases.size())}});
  std::vector<std::vector<std::string>> rows = {{"", "geomean", "5th percentile", "worst", "exact", "parameters"},
                                                row_of("model", comparison.model)};
  if (arguments.live) rows.push_back(row_of("model, timed afresh", live_score));
  if (arguments.top > 1)
    rows.push_back(row_of(fmt::format("best of its top {}", arguments.top), comparison.best_of_top));
  rows.push_back(row_of("best fixed configuration", comparison.best_fixed));
  rows.push_back(row_of("nearest measured problem", comparison.nearest));
  if (comparison.remeasured) rows.push_back(row_of("the same search, run again", *comparison.remeasured));
  print_table(rows);
  if (foresight) {
    fmt::print(
        "it expected a mean share of {:.4f} and reached {:.4f}; the tenth that it trusted least holds {:.0f}% of the "
        "loss\n",
        foresight->mean_expected_share, foresight->mean_share, 100 * foresight->loss_in_least_trusted_tenth);
  }
}

}  // namespace foretune
