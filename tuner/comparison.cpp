#include "tuner/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "predictor/appraiser.hpp"
#include "predictor/base/text.hpp"
#include "predictor/model.hpp"
#include "tuner/baselines.hpp"

namespace foretune::tuner {
namespace {

// How deep the decoder looks for a choice that an imported table has a time for, if no scorer takes over, and if one
// does.
constexpr std::size_t decoder_depth = 4096;
constexpr std::size_t depth_before_scorer = 64;
constexpr std::size_t min_baseline_problems = 20;

struct Mark {
  std::optional<double> share;
  bool is_exact = false;
  double parameter_accuracy = 0;
};

// `choice` is empty if there was none. That, or one with no time, scores as the slowest.
Mark mark(const Table& table, const std::vector<Timing>& timings, std::uint32_t winner, const Configuration& choice) {
  Mark result;
  const Configuration& best = table.configurations[winner];
  std::size_t right = 0;
  for (std::size_t i = 0; i < choice.size(); ++i) right += best[i] != absent && best[i] == choice[i] ? 1 : 0;
  result.is_exact = choice == best;
  const auto applicable = std::count_if(best.begin(), best.end(), [](std::uint16_t value) { return value != absent; });
  result.parameter_accuracy = applicable == 0 ? 1 : static_cast<double>(right) / static_cast<double>(applicable);
  if (timings.empty()) return result;
  const auto slowest = std::ranges::max_element(timings, {}, &Timing::time_us);
  result.share = double{fastest(timings).time_us} / table.time_in(timings, choice).value_or(slowest->time_us);
  return result;
}

Score score_of(const std::vector<Mark>& marks) {
  Score score;
  std::vector<double> shares;
  for (const Mark& each : marks) {
    if (each.share) shares.push_back(*each.share);
    score.exact += each.is_exact ? 1 : 0;
    score.parameter_accuracy += each.parameter_accuracy;
  }
  score.exact /= static_cast<double>(marks.size());
  score.parameter_accuracy /= static_cast<double>(marks.size());
  if (!shares.empty()) score.shares = summarise(std::move(shares));
  return score;
}

// Baselines learn from what the model was trained on or, where the table lacks most of that, from all but the test
// problems. From only a few they would do badly, and flatter the model, so then the pool is empty.
std::vector<std::size_t> baseline_pool(const Table& table, const std::vector<Predictor>& predictors) {
  std::vector<std::size_t> trained;
  std::vector<std::size_t> all;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    const Sweep& sweep = table.sweeps[i];
    const Model& model = predictors[sweep.device].model();
    if (model.was_trained_on(to_record(*table.spec, sweep.problem), table.devices[sweep.device].name))
      trained.push_back(i);
    if (!sweep.is_test) all.push_back(i);
  }
  const Model& model = predictors.front().model();
  if (2 * trained.size() * model.devices.size() >= model.trained_groups.size()) return trained;
  return all.size() >= min_baseline_problems ? all : std::vector<std::size_t>();
}

// The model's choices, best first, as the table's spec has them.
std::vector<Configuration> choices(const Predictor& predictor, const Problem& problem, const PredictOptions& options,
                                   Evaluator& evaluator) {
  const Choice choice = predictor.predict(to_record(evaluator.spec(), problem), options);
  std::vector<Configuration> all = {evaluator.bind(choice.configuration()).value_or(Configuration{})};
  for (const Record& other : choice.alternatives()) all.push_back(evaluator.bind(other).value_or(Configuration{}));
  return all;
}

// An imported table says nothing of why a time is missing, so the choice is among the configurations that have one.
// In a sparse table the beam seldom holds one, and the scorer then ranks just those.
std::vector<Configuration> timed_choices(const Table& table, const Sweep& sweep, const Predictor& predictor,
                                         const Appraiser& appraiser, const PredictOptions& options,
                                         Evaluator& evaluator) {
  const bool has_scorer = predictor.model().search.use_scorer;
  std::vector<Configuration> all;
  bool is_everything = false;
  for (PredictOptions deeper = options;; deeper.top *= 8) {
    all = choices(predictor, sweep.problem, deeper, evaluator);
    is_everything = all.size() < deeper.top;
    std::erase_if(all, [&](const Configuration& choice) { return !table.time_in(sweep.timings, choice); });
    if (all.size() >= options.top || is_everything || deeper.top >= (has_scorer ? depth_before_scorer : decoder_depth))
      break;
  }
  if (all.size() < options.top && !is_everything && has_scorer) {
    std::vector<Record> timed;
    timed.reserve(sweep.timings.size());
    for (const Timing& timing : sweep.timings)
      timed.push_back(to_record(*table.spec, table.configurations[timing.configuration]));
    for (const std::size_t i : appraiser.order(to_record(*table.spec, sweep.problem), timed)) {
      const Configuration& choice = table.configurations[sweep.timings[i].configuration];
      if (all.size() < options.top && std::ranges::count(all, choice) == 0) all.push_back(choice);
    }
  }
  all.resize(std::clamp<std::size_t>(all.size(), 1, options.top));
  return all;
}

std::optional<Calibration> calibration_of(std::vector<ComparedCase> cases) {
  std::erase_if(cases, [](const ComparedCase& each) { return !each.share || !each.expected_share; });
  if (cases.empty()) return std::nullopt;
  std::ranges::stable_sort(cases, {}, &ComparedCase::expected_share);
  Calibration calibration;
  const auto count = static_cast<double>(cases.size());
  double loss = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    calibration.mean_expected_share += *cases[i].expected_share / count;
    calibration.mean_share += *cases[i].share / count;
    loss += 1 - *cases[i].share;
    calibration.loss_in_least_trusted_tenth +=
        std::clamp(count / 10 - static_cast<double>(i), 0.0, 1.0) * (1 - *cases[i].share);
  }
  if (loss > 0) calibration.loss_in_least_trusted_tenth /= loss;
  return calibration;
}

std::optional<VendorScore> vendor_score(const Table& table, const std::vector<std::size_t>& scored,
                                        const std::vector<Predictor>& predictors,
                                        const std::vector<Appraiser>& appraisers, const CompareResult& comparison) {
  if (table.vendor.empty()) return std::nullopt;
  std::size_t left = 0;
  std::vector<double> picked;
  std::vector<double> own;
  std::vector<double> faster;
  for (std::size_t i = 0; i < scored.size(); ++i) {
    const Sweep& sweep = table.sweeps[scored[i]];
    const ComparedCase& each = comparison.cases[i];
    if (!sweep.vendor_us || !each.best_us || !each.share) continue;
    const Predictor& predictor = predictors[sweep.device];
    const auto expected = appraisers[sweep.device].rivalry(bind_problem(*predictor.model().spec, each.problem),
                                                           predictor.predict(each.problem));
    const bool is_left = expected && expected->vendor_us < expected->own_us;
    left += is_left ? 1 : 0;
    own.push_back(*sweep.vendor_us * *each.share / *each.best_us);
    picked.push_back(is_left ? 1 : own.back());
    faster.push_back(std::max(own.back(), 1.0));
  }
  if (own.empty()) return std::nullopt;
  return VendorScore{table.vendor, own.size(), left, summarise(picked), summarise(own), summarise(faster)};
}

}  // namespace

Shares summarise(std::vector<double> shares) {
  std::sort(shares.begin(), shares.end());
  const double log_sum = std::accumulate(shares.begin(), shares.end(), 0.0,
                                         [](double sum, double share) { return sum + std::log(share); });
  const double rank = 0.05 * static_cast<double>(shares.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return {std::exp(log_sum / static_cast<double>(shares.size())),
          std::lerp(shares[below], shares[std::min(below + 1, shares.size() - 1)], rank - static_cast<double>(below)),
          shares.front()};
}

std::vector<std::vector<std::string>> score_rows(const CompareResult& result, std::size_t top) {
  std::vector<std::vector<std::string>> rows = {{"", "geomean", "5th percentile", "worst", "exact", "parameters"}};
  const auto add = [&](const std::string& label, const Score& score) {
    const auto share = [&](double Shares::*member) {
      return score.shares ? fmt::format("{:.4f}", (*score.shares).*member) : "-";
    };
    rows.push_back({label, share(&Shares::geomean), share(&Shares::p5), share(&Shares::worst),
                    fmt::format("{:.1f}%", 100 * score.exact), fmt::format("{:.1f}%", 100 * score.parameter_accuracy)});
  };
  add("model", result.model);
  if (result.live) add("model, timed afresh", *result.live);
  if (top > 1) add(fmt::format("best of its top {}", top), result.best_of_top);
  if (result.best_fixed) add("best fixed configuration", *result.best_fixed);
  if (result.nearest) add("nearest measured problem", *result.nearest);
  if (result.remeasured) add("the same search, run again", *result.remeasured);
  return rows;
}

std::string device_list(const CompareResult& result) {
  return result.devices.size() > 3 ? concat(result.devices.size(), " devices") : join(result.devices, ", ");
}

CompareResult score_sweeps(const Table& table, const std::vector<std::size_t>& scored,
                           const std::vector<Predictor>& predictors, const PredictOptions& options) {
  const Spec& spec = *table.spec;
  const std::vector<std::size_t> pool = baseline_pool(table, predictors);
  const Baselines baselines(table, pool);
  const std::vector<Appraiser> appraisers(predictors.begin(), predictors.end());
  CompareResult comparison{spec.name, names_of(table.devices)};
  const NamedObjective objective = table.objective();
  if (!objective.is_time())
    std::tie(comparison.objective, comparison.maximised) = std::pair(objective.label(), objective.is_maximised);
  std::vector<Mark> model;
  std::vector<Mark> best_of_top;
  std::vector<Mark> best_fixed;
  std::vector<Mark> nearest;
  std::vector<Mark> remeasured;
  for (const std::size_t index : scored) {
    const Sweep& sweep = table.sweeps[index];
    Evaluator evaluator(spec, table.devices[sweep.device]);
    evaluator.set_problem(sweep.problem);
    const auto usable = [&](std::uint32_t position) {
      if (!sweep.timings.empty()) return time_of(sweep.timings, position).has_value();
      evaluator.set_configuration(table.configurations[position]);
      return evaluator.broken_rule() == nullptr;
    };
    const auto mark_choice = [&](const Configuration& choice) {
      return mark(table, sweep.timings, sweep.winner, choice);
    };
    const auto mark_position = [&](std::optional<std::uint32_t> position) {
      return mark_choice(position ? table.configurations[*position] : Configuration{});
    };

    const bool is_imported = table.series[sweep.device].source_hash.empty() && !sweep.timings.empty();
    const Predictor& predictor = predictors[sweep.device];
    const auto ranked = is_imported
                            ? timed_choices(table, sweep, predictor, appraisers[sweep.device], options, evaluator)
                            : choices(predictor, sweep.problem, options, evaluator);
    if (!sweep.timings.empty() && !table.time_in(sweep.timings, ranked.front())) ++comparison.failed_choices;
    model.push_back(mark_choice(ranked.front()));
    best_of_top.push_back(model.back());
    for (const Configuration& choice : ranked) {
      const Mark other = mark_choice(choice);
      if (std::pair(other.share, other.parameter_accuracy) >
          std::pair(best_of_top.back().share, best_of_top.back().parameter_accuracy))
        best_of_top.back() = other;
    }
    best_fixed.push_back(mark_position(baselines.best_fixed(sweep, usable)));
    nearest.push_back(mark_position(baselines.nearest(sweep, usable)));
    if (!sweep.remeasured.empty())
      remeasured.push_back(
          mark(table, sweep.remeasured, fastest(sweep.remeasured).configuration, table.configurations[sweep.winner]));
    const Record problem = to_record(spec, sweep.problem);
    comparison.cases.push_back(
        {problem, table.devices[sweep.device].name, to_record(spec, ranked.front()),
         to_record(spec, table.configurations[sweep.winner]), time_of(sweep.timings, sweep.winner), model.back().share,
         predictor.predict(problem, options).expected_share(), std::nullopt,
         pool.empty() ? std::nullopt : best_fixed.back().share, pool.empty() ? std::nullopt : nearest.back().share});
    if (!objective.is_time() && !sweep.timings.empty()) {
      comparison.cases.back().best = objective.value_of(fastest(sweep.timings).time_us);
      comparison.cases.back().best_us.reset();
    }
    comparison.exhaustive = comparison.exhaustive && sweep.is_complete;
  }
  comparison.model = score_of(model);
  comparison.best_of_top = score_of(best_of_top);
  if (!pool.empty())
    std::tie(comparison.best_fixed, comparison.nearest) = std::pair(score_of(best_fixed), score_of(nearest));
  if (!remeasured.empty()) comparison.remeasured = score_of(remeasured);
  comparison.vendor = vendor_score(table, scored, predictors, appraisers, comparison);
  comparison.expected = calibration_of(comparison.cases);
  return comparison;
}

}  // namespace foretune::tuner
