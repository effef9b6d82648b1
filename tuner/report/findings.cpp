#include "tuner/report/findings.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "predictor/base/text.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune::tuner {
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

// The part of a quantity's variance, in its logarithm, that lies between the groups of problems with one winning value.
double separation(const Table& table, const Quantity& quantity, std::size_t parameter) {
  std::map<std::uint16_t, std::pair<double, double>> groups;
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    const double x = std::asinh(quantity.values[i]);
    auto& [group_sum, members] = groups[table.configurations[table.sweeps[i].winner][parameter]];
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

std::vector<Quantity> all_quantities(const Table& table) {
  std::vector<NamedNode> sources;
  for (const ProblemField& field : table.spec->fields) {
    if (field.kind != Kind::word && !field.hidden) sources.push_back({field.name, field.node});
  }
  for (const NamedNode& feature : table.spec->problem_features) {
    if (is_identifier(feature.name)) sources.push_back(feature);
  }
  std::vector<Quantity> quantities(sources.size());
  Evaluator evaluator(*table.spec, table.devices.front());
  for (const Sweep& sweep : table.sweeps) {
    evaluator.set_problem(sweep.problem);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      quantities[i].name = sources[i].name;
      quantities[i].values.push_back(evaluator.real(sources[i].node));
    }
  }
  return quantities;
}

}  // namespace

std::vector<Importance> rank_parameters(const Table& table) {
  std::vector<Importance> ranked;
  for (std::size_t i = 0; i < table.spec->parameters.size(); ++i) ranked.push_back(importance_of(table, i));
  std::ranges::stable_sort(ranked, std::greater<>(), &Importance::loss);
  return ranked;
}

std::vector<Quantity> telling_quantities(const Table& table, std::size_t parameter) {
  // One that is the same in most problems would pile them up in a chart.
  constexpr double most_alike = 0.3;
  std::multimap<std::pair<bool, double>, Quantity, std::greater<>> ranked;
  for (Quantity& quantity : all_quantities(table)) {
    std::map<double, double> counts;
    double most = 0;
    for (const double value : quantity.values) most = std::max(most, ++counts[value]);
    const std::pair rank(most <= most_alike * static_cast<double>(quantity.values.size()),
                         separation(table, quantity, parameter));
    if (counts.size() > 1) ranked.emplace(rank, std::move(quantity));
  }
  std::vector<Quantity> quantities;
  for (auto& entry : ranked) quantities.push_back(std::move(entry.second));
  return quantities;
}

}  // namespace foretune::tuner
