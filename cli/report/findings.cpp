#include "cli/report/findings.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace foretune {
namespace {

// Holding a value that is seldom valid would look free.
constexpr double least_coverage = 0.5;

Importance importance_of(const Table& table, std::size_t parameter) {
  const std::size_t count = table.spec->parameters[parameter].values.size();
  std::vector<double> losses(count);
  std::vector<double> covered(count);
  for (const Sweep& sweep : table.sweeps) {
    const std::uint16_t winner = table.configurations[sweep.winner][parameter];
    std::vector<double> best_us(count, HUGE_VAL);
    for (const Timing& timing : sweep.timings) {
      const std::uint16_t value = table.configurations[timing.configuration][parameter];
      if (value != absent) best_us[value] = std::min<double>(best_us[value], timing.time_us);
    }
    for (std::size_t value = 0; value < count && winner != absent; ++value) {
      if (!sweep.timings.empty() && std::isinf(best_us[value])) continue;
      losses[value] += sweep.timings.empty() ? (value != winner ? 1 : 0) : std::log(best_us[value] / best_us[winner]);
      covered[value] += 1;
    }
  }
  const double most_covered = std::ranges::max(covered);
  Importance best{parameter, 0, HUGE_VAL};
  for (std::size_t value = 0; value < count; ++value) {
    const double mean = losses[value] / static_cast<double>(table.sweeps.size());
    const double loss = table.has_timings() ? 1 - std::exp(-mean) : mean;
    if (covered[value] >= least_coverage * most_covered && loss < best.loss)
      best = {parameter, static_cast<std::uint16_t>(value), loss};
  }
  return best;
}

// The part of a field's variance, in its logarithm, that lies between the groups of problems with one winning value.
double separation(const Table& table, std::size_t field, std::size_t parameter) {
  std::map<std::uint16_t, std::pair<double, double>> groups;
  double sum = 0;
  double squares = 0;
  for (const Sweep& sweep : table.sweeps) {
    const double x = std::asinh(sweep.problem.values[field].real());
    auto& [group_sum, members] = groups[table.configurations[sweep.winner][parameter]];
    group_sum += x;
    members += 1;
    sum += x;
    squares += x * x;
  }
  const double of_mean = sum * sum / static_cast<double>(table.sweeps.size());
  double between = -of_mean;
  for (const auto& [value, group] : groups) between += group.first * group.first / group.second;
  return between / (squares - of_mean + 1e-9);
}

}  // namespace

std::vector<Importance> rank_parameters(const Table& table) {
  std::vector<Importance> ranked;
  for (std::size_t i = 0; i < table.spec->parameters.size(); ++i) ranked.push_back(importance_of(table, i));
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const Importance& a, const Importance& b) { return a.loss > b.loss; });
  return ranked;
}

std::vector<std::size_t> telling_fields(const Table& table, std::size_t parameter) {
  constexpr std::size_t values_for_a_cloud = 12;
  std::multimap<std::pair<bool, double>, std::size_t, std::greater<>> ranked;
  for (std::size_t field = 0; field < table.spec->fields.size(); ++field) {
    if (table.spec->fields[field].kind == Kind::word || table.spec->fields[field].hidden) continue;
    std::set<double> values;
    for (const Sweep& sweep : table.sweeps) values.insert(sweep.problem.values[field].real());
    if (values.size() > 1)
      ranked.insert({{values.size() >= values_for_a_cloud, separation(table, field, parameter)}, field});
  }
  std::vector<std::size_t> fields;
  for (const auto& entry : ranked) fields.push_back(entry.second);
  return fields;
}

}  // namespace foretune
