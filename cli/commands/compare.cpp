#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/scored.hpp"
#include "collector/station.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t live_repeats = 9;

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

Document cases_of(const Table& table, const Comparison& comparison, const std::vector<double>& live) {
  Document::Array cases;
  for (const ComparedCase& each : comparison.cases) {
    Document entry = Document::table({{"problem", to_record(*table.spec, each.sweep->problem)},
                                      {"device", table.devices[each.sweep->device].name},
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
  const Scored scored(target, arguments);
  const auto& [table, predictors, devices, comparison] = scored;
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
                            target.name, scored.device_list(), comparison.cases.size())}});
  std::vector<std::pair<std::string, Score>> more;
  if (arguments.live) more.emplace_back("model, timed afresh", live_score);
  if (arguments.top > 1) more.emplace_back(fmt::format("best of its top {}", arguments.top), comparison.best_of_top);
  print_table(score_rows(comparison, more));
  if (foresight) {
    fmt::print(
        "it expected a mean share of {:.4f} and reached {:.4f}; the tenth that it trusted least holds {:.0f}% of the "
        "loss\n",
        foresight->mean_expected_share, foresight->mean_share, 100 * foresight->loss_in_least_trusted_tenth);
  }
}

}  // namespace foretune
