#include "predictor/space/enumerate.hpp"

#include <limits>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_explained = 20'000;
constexpr std::size_t steps_per_configuration = 200;
constexpr std::size_t steps_per_draw = 4000;

// Appends the completions of `prefix` to `found`. Returns true once that holds more than `limit`, or `gives_up` does.
template <typename GivesUp>
bool complete(Evaluator& evaluator, Configuration& prefix, bool obey_rules, std::size_t limit, const GivesUp& gives_up,
              std::vector<Configuration>& found) {
  const std::size_t level = prefix.size();
  if (level == evaluator.spec().parameters.size()) {
    found.push_back(prefix);
    return found.size() > limit;
  }
  return any_value(evaluator, level, [&](std::uint16_t value) {
    if (gives_up()) return true;
    if (!obey_rules) {
      evaluator.set_parameter(level, value);
    } else if (try_parameter(evaluator, level, value) != nullptr) {
      return false;
    }
    prefix.push_back(value);
    const bool full = complete(evaluator, prefix, obey_rules, limit, gives_up, found);
    prefix.pop_back();
    return full;
  });
}

std::vector<Configuration> combinations(Evaluator& evaluator, bool obey_rules, std::size_t limit) {
  std::vector<Configuration> found;
  Configuration prefix;
  SearchBudget budget;
  const auto spend = [&] {
    budget.spend(evaluator.spec());
    return false;
  };
  complete(evaluator, prefix, obey_rules, limit, spend, found);
  return found;
}

// Depth first, with each parameter's values in a random order, or else from the wanted one outwards.
bool complete_at_random(Evaluator& evaluator, Configuration& prefix, const Configuration& wanted, Random& random,
                        std::size_t& steps) {
  const std::size_t level = prefix.size();
  if (level == evaluator.spec().parameters.size()) return true;
  Configuration values;
  any_value(evaluator, level, [&](std::uint16_t value) {
    values.push_back(value);
    return false;
  });
  const bool has_wish = !wanted.empty() && wanted[level] != absent;
  for (std::size_t i = 0; i < values.size() && ++steps <= steps_per_draw; ++i) {
    const auto rest = std::span(values).subspan(i);
    const auto distance = [&](int value) { return std::abs(value - wanted[level]); };
    std::swap(values[i], has_wish ? *std::ranges::min_element(rest, {}, distance) : rest[random.index(rest.size())]);
    if (try_parameter(evaluator, level, values[i]) != nullptr) continue;
    prefix.push_back(values[i]);
    if (complete_at_random(evaluator, prefix, wanted, random, steps)) return true;
    prefix.pop_back();
  }
  return false;
}

struct Shortfall {
  /// One for each broken rule, and a little less for a limit that is nearly met.
  double size = 0;
  std::string reason;
};

Shortfall shortfall(const Evaluator& evaluator) {
  Shortfall result;
  const Slot* slots = evaluator.slots();
  for (const Rule& rule : evaluator.spec().rules) {
    if (slots[rule.holds] != 0 || !evaluator.counts(rule)) continue;
    if (result.reason.empty()) result.reason = evaluator.explain(rule);
    const bool measurable = !rule.unit.empty() && slots[rule.needed] > 0;
    result.size +=
        1 - (measurable ? 0.5 * static_cast<double>(slots[rule.allowed]) / static_cast<double>(slots[rule.needed]) : 0);
  }
  return result;
}

}  // namespace

void SearchBudget::refuse(const Spec& spec) {
  throw InputError(
      concat(spec.name, ": gave up after trying ", with_commas(max_search_steps),
             " combinations. A rule prunes as soon as the parameters that it names are set, so split rules "
             "that name many parameters, and declare the most constrained parameters first"));
}

const Rule* try_parameter(Evaluator& evaluator, std::size_t level, std::uint16_t value) {
  evaluator.set_parameter(level, value);
  const Rule* broken = evaluator.broken_rule(level + 1);
  return broken == nullptr && level + 1 == evaluator.spec().parameters.size() ? evaluator.broken_rule(level + 2)
                                                                              : broken;
}

std::vector<Configuration> valid_configurations(Evaluator& evaluator) {
  if (evaluator.broken_rule(0) != nullptr) return {};
  std::vector<Configuration> found = combinations(evaluator, true, max_valid_configurations);
  if (found.size() > max_valid_configurations) {
    throw InputError(concat(evaluator.spec().name, ": more than ", with_commas(max_valid_configurations),
                            " configurations are valid, too many to list. 'tune --budget' searches among them"));
  }
  return found;
}

std::optional<std::vector<Configuration>> few_valid_configurations(Evaluator& evaluator, std::size_t limit) {
  std::vector<Configuration> found;
  Configuration prefix;
  std::size_t steps = 0;
  const auto gives_up = [&] {
    return ++steps > std::min(steps_per_draw + steps_per_configuration * limit, max_search_steps);
  };
  if (evaluator.broken_rule(0) == nullptr && complete(evaluator, prefix, true, limit, gives_up, found))
    return std::nullopt;
  return found;
}

std::optional<Configuration> first_valid_configuration(Evaluator& evaluator) {
  if (evaluator.broken_rule(0) != nullptr) return std::nullopt;
  std::vector<Configuration> found = combinations(evaluator, true, 0);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::optional<Configuration> draw_configuration(Evaluator& evaluator, Random& random, const Configuration& wanted) {
  Configuration drawn;
  std::size_t steps = 0;
  return complete_at_random(evaluator, drawn, wanted, random, steps) ? std::optional(drawn) : std::nullopt;
}

std::optional<Configuration> default_configuration(Evaluator& evaluator, const Record& pinned) {
  const auto& defaults = evaluator.spec().default_values;
  if (!defaults) return std::nullopt;
  Record values = pinned;  // the first of two equal names counts
  values.insert(values.end(), defaults->begin(), defaults->end());
  return evaluator.bind(values, true);
}

std::string nothing_fits(Evaluator& evaluator, const Problem& problem, const Device& device,
                         std::vector<ListedConfiguration> candidates, const Restrictions& restrictions) {
  const Spec& spec = evaluator.spec();
  if (candidates.empty()) {
    for (Configuration& configuration : combinations(evaluator, false, max_explained))
      candidates.push_back({std::move(configuration), {}});
  }
  std::string closest = "\n  none has the pinned values";
  double smallest = std::numeric_limits<double>::infinity();
  for (const auto& [configuration, resources, position] : candidates) {
    if (!restrictions.allows(configuration)) continue;
    evaluator.set_configuration(configuration, resources);
    const Shortfall gap = shortfall(evaluator);
    if (gap.reason.empty() || gap.size >= smallest) continue;
    smallest = gap.size;
    closest = concat("\n  closest: ", describe(spec, configuration), ' ', gap.reason);
  }
  return concat("no configuration of ", spec.name, " fits ", describe(spec, problem), " on ", device.name, closest);
}

}  // namespace foretune
