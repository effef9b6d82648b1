#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "predictor/model.hpp"
#include "tuner/output_file.hpp"
#include "tuner/report/charts.hpp"
#include "tuner/report/findings.hpp"
#include "tuner/scored.hpp"

namespace foretune::tuner {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t listed_rows = 8;
constexpr std::size_t max_drawn_points = 2500;

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

Html titled(std::string_view title, std::string_view text, const Html& body) {
  return {element("h3", title).markup + element("p", text).markup + body.markup};
}

ChartSeries sorted_shares(std::string name, const CompareResult& comparison,
                          std::optional<double> ComparedCase::*member) {
  std::vector<double> shares;
  for (const ComparedCase& each : comparison.cases) shares.push_back((each.*member).value_or(0));
  std::sort(shares.begin(), shares.end());
  ChartSeries series{std::move(name), {}};
  for (std::size_t i = 0; i < shares.size(); i += shares.size() / max_drawn_points + 1) {
    for (const std::size_t edge : {i, i + 1})
      series.points.push_back({100 * static_cast<double>(edge) / static_cast<double>(shares.size()), shares[i]});
  }
  return series;
}

Html shares_section(const CompareResult& comparison) {
  Html body;
  if (comparison.model.shares) {
    std::vector<ChartSeries> series = {sorted_shares("model", comparison, &ComparedCase::share)};
    if (comparison.best_fixed) {
      series.push_back(sorted_shares("best fixed", comparison, &ComparedCase::best_fixed_share));
      series.push_back(sorted_shares("nearest measured", comparison, &ComparedCase::nearest_share));
    }
    double worst = 0.9;
    for (const ChartSeries& each : series) worst = std::min(worst, each.points.front().y);
    body = chart({"% of problems, worst first", 0, 100}, {"share of optimum", std::floor(10 * worst) / 10, 1}, series,
                 Drawing::lines);
  }
  return titled("Against exhaustive search", "The best time over the chosen one's, on problems never trained on.",
                body += table_element(score_rows(comparison)));
}

std::string best_label(const Table& table) {
  return table.objective().is_time() ? "best time, µs" : "best " + table.objective().label();
}

Html winners_map(const Table& table, std::size_t parameter, const std::vector<Quantity>& quantities) {
  const Spec& spec = *table.spec;
  if (quantities.empty()) return {};
  const NamedObjective objective = table.objective();
  std::map<std::uint16_t, ChartSeries> by_value;
  Axis x{quantities[0].name, HUGE_VAL, -HUGE_VAL};
  Axis y{quantities.size() > 1 ? quantities[1].name : best_label(table), HUGE_VAL, -HUGE_VAL};
  for (std::size_t i = 0; i < table.sweeps.size(); i += table.sweeps.size() / max_drawn_points + 1) {
    const Sweep& sweep = table.sweeps[i];
    const Configuration& winner = table.configurations[sweep.winner];
    const ChartPoint point{quantities[0].values[i],
                           quantities.size() > 1 ? quantities[1].values[i]
                                                 : objective.value_of(time_of(sweep.timings, sweep.winner).value_or(0)),
                           describe(spec, sweep.problem) + '\n' + describe(spec, winner)};
    for (const auto& [axis, value] : {std::pair(&x, point.x), std::pair(&y, point.y)})
      *axis = {axis->label, std::min(axis->min, value), std::max(axis->max, value)};
    ChartSeries& series = by_value[winner[parameter]];
    series.name =
        winner[parameter] == absent ? "(does not apply)" : spec.parameters[parameter].values[winner[parameter]].text();
    series.points.push_back(point);
  }
  for (Axis* axis : {&x, &y}) axis->is_logarithmic = axis->min > 0 && axis->max > 16 * axis->min;
  std::vector<ChartSeries> series;
  series.reserve(by_value.size());
  for (auto& entry : by_value) series.push_back(std::move(entry.second));
  std::ranges::stable_sort(series, std::greater<>(), [](const ChartSeries& each) { return each.points.size(); });
  for (; series.size() > chart_colours; series.pop_back()) {
    ChartSeries& rest = series[chart_colours - 1];
    rest.name = "others";
    rest.points.insert(rest.points.end(), series.back().points.begin(), series.back().points.end());
  }
  return titled("What wins where",
                fmt::format("The winner's {} on each problem. Point at one for more.", spec.parameters[parameter].name),
                chart(x, y, series, Drawing::dots));
}

Html parameters_section(const Table& table, const std::vector<Importance>& ranked) {
  std::vector<Bar> bars;
  for (const auto& [index, value, loss] : ranked) {
    const Parameter& parameter = table.spec->parameters[index];
    bars.push_back({parameter.name, loss, fmt::format("{} at {}", percent(loss), parameter.values[value].text())});
  }
  return titled(
      "Which parameters matter",
      table.has_timings()
          ? "What is lost if one is held at its best single value, wherever that is valid, and the rest are tuned."
          : "How many winners do not have its most common value.",
      bar_chart(bars));
}

Html winners_section(const Table& table, const std::vector<Quantity>& quantities) {
  std::map<std::uint32_t, std::vector<std::size_t>> wins;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) wins[table.sweeps[i].winner].push_back(i);
  std::multimap<std::size_t, std::uint32_t, std::greater<>> by_wins;
  for (const auto& [winner, sweeps] : wins) by_wins.emplace(sweeps.size(), winner);
  Rows rows = {{"configuration", "the middle half of its problems", "wins"}};
  for (const auto& [count, winner] : by_wins) {
    if (rows.size() > listed_rows) break;
    std::vector<std::string> ranges;
    for (const Quantity& quantity : std::span(quantities).first(std::min<std::size_t>(quantities.size(), 3))) {
      std::vector<double> values;
      for (const std::size_t sweep : wins[winner]) values.push_back(quantity.values[sweep]);
      std::sort(values.begin(), values.end());
      ranges.push_back(fmt::format("{} {:.5g} to {:.5g}", quantity.name, values[count / 4], values[count * 3 / 4]));
    }
    rows.push_back({describe(*table.spec, table.configurations[winner]), join(ranges, ", "), concat(count)});
  }
  return titled("The configurations that win most",
                fmt::format("{} of {} win somewhere.", wins.size(), table.configurations.size()),
                table_element(rows, 2));
}

Html worst_section(const Table& table, std::vector<ComparedCase> cases) {
  std::erase_if(cases, [&](const ComparedCase& each) { return each.predicted == each.winner; });
  std::stable_sort(cases.begin(), cases.end(), [](const auto& a, const auto& b) { return a.share < b.share; });
  Rows rows = {{"problem", "predicted", "should have had", "share", best_label(table)}};
  for (const ComparedCase& each : std::span(cases).first(std::min(cases.size(), listed_rows))) {
    Record better = each.winner;
    std::erase_if(better, [&](const NamedValue& value) { return std::ranges::count(each.predicted, value) > 0; });
    rows.push_back({describe(*table.spec, bind_problem(*table.spec, each.problem)), describe(each.predicted),
                    describe(better), each.share ? fmt::format("{:.3f}", *each.share) : "-",
                    each.best_us ? fmt::format("{:.1f}", *each.best_us)
                    : each.best  ? fmt::format("{:.4g}", *each.best)
                                 : "-"});
  }
  return titled("The worst predictions",
                cases.empty() ? "Every prediction was the winner." : "With the parameters in which the winner differs.",
                cases.empty() ? Html() : table_element(rows, 3));
}

Html outcomes_section(const Table& table) {
  Rows rows = {{"outcome", "candidates"}};
  std::size_t failed = 0;
  for (const auto& [outcome, count] : table.outcomes) {
    rows.push_back({std::string(to_string(outcome)), with_commas(static_cast<std::int64_t>(count))});
    if (outcome != Outcome::ok && outcome != Outcome::winner) failed += count;
  }
  return titled("Failed candidates", failed == 0 ? "None failed." : concat(failed, " failed."), table_element(rows));
}

Html savings_section(const Scored& scored) {
  if (!scored.table.has_timings() || !scored.table.objective().is_time()) return {};
  std::vector<Predictor> fresh;
  for (const Predictor& used : scored.predictors)
    fresh.push_back(Predictor::from_bytes(encode_model(used.model()), used.device()));
  double search_us = 0;
  double candidates = 0;
  std::chrono::duration<double, std::micro> predicting{};
  for (const std::size_t index : scored.sweeps) {
    const Sweep& sweep = scored.table.sweeps[index];
    for (const Timing& timing : sweep.timings) search_us += timing.time_us;
    candidates += static_cast<double>(sweep.timings.size());
    const Record problem = to_record(*scored.table.spec, sweep.problem);
    const auto start = std::chrono::steady_clock::now();
    fresh[sweep.device].predict(problem);
    predicting += std::chrono::steady_clock::now() - start;
  }
  const auto count = static_cast<double>(scored.result.cases.size());
  const auto row = [&](const char* name, double runs, double time_us) {
    return std::vector<std::string>{name, fmt::format("{:.0f}", runs / count),
                                    fmt::format("{:.3g} ms", time_us / count / 1e3),
                                    fmt::format("{:.3g} s", time_us / 1e6)};
  };
  return titled("Search time saved",
                "The least that a search costs is to run each candidate once. Compiling them, which takes far longer, "
                "is not counted.",
                table_element({{"", "candidates run", "for a problem", "for all"},
                               row("exhaustive search", candidates, search_us),
                               row("predict(), timed here", 0, predicting.count())}));
}

Html kernel_report(const Target& target, const ModelOptions& options) {
  const Scored scored(target, {.db = options.db,
                               .model = options.model,
                               .device = options.device,
                               .problems = options.problems,
                               .backend = {.cache = options.cache}});
  const Table& table = scored.table;
  const std::vector<Importance> ranked = rank_parameters(table);
  Html html = element("h2", fmt::format("{} on {}", target.name, device_list(scored.result)));
  html +=
      element("p", fmt::format("{} problems were measured, and the model is scored on {} of them.",
                               with_commas(std::ssize(table.sweeps)), with_commas(std::ssize(scored.result.cases))));
  const std::vector<Quantity> quantities = telling_quantities(table, ranked.front().parameter);
  Html beside = winners_map(table, ranked.front().parameter, quantities);
  html += panels({shares_section(scored.result), beside += savings_section(scored)});
  html += worst_section(table, scored.result.cases);
  html += winners_section(table, quantities);
  return html += panels({parameters_section(table, ranked), outcomes_section(table)});
}

}  // namespace

Document write_report(const ModelOptions& options, const Monitor& monitor) {
  std::vector<std::string> kernels = {options.kernel};
  if (options.kernel.empty()) {
    kernels = !options.model.empty() ? std::vector{read_model(options.model)->spec->name}
              : options.db.empty()   ? builtin_kernel_names()
                                     : Store::read(options.db).kernel_names();
  }
  Html body;
  for (const std::string& kernel : kernels) {
    const Target target(kernel, monitor);
    check_output(options.out, Writing::other, {options.problems.file}, target.kernel);
    body += kernel_report(target, options);
  }
  publish_file(options.out, whole_page("foretune report", body).markup);
  return Document::table({{"file", options.out}, {"kernels", Document::array(kernels)}});
}

}  // namespace foretune::tuner
