// Walks a spec's combinations depth first. A rule is applied as soon as its parameters are set, so a huge space with
// few valid configurations is never listed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "predictor/base/random.hpp"
#include "predictor/space/tree.hpp"

namespace foretune {

inline constexpr std::size_t max_valid_configurations = 1'000'000;
inline constexpr std::size_t max_search_steps = 20'000'000;

/// Counts the steps of one search, and throws InputError with advice when there are too many.
class SearchBudget {
 public:
  void spend(const Spec& spec) {
    if (++steps_ > max_search_steps) refuse(spec);
  }

 private:
  [[noreturn]] static void refuse(const Spec& spec);
  std::size_t steps_ = 0;
};

/// Sets parameter `level`, and returns the first rule that this decides and breaks.
const Rule* try_parameter(Evaluator& evaluator, std::size_t level, std::uint16_t value);

/// Calls `visit` with each position that parameter `level` can take after those set, until it returns true.
template <typename Visit>
bool any_value(const Evaluator& evaluator, std::size_t level, Visit visit) {
  if (!evaluator.applies(level)) return visit(absent);
  const std::size_t count = evaluator.spec().parameters[level].values.size();
  for (std::size_t value = 0; value < count; ++value) {
    if (visit(static_cast<std::uint16_t>(value))) return true;
  }
  return false;
}

/// Every configuration that is valid for the evaluator's problem, sorted.
std::vector<Configuration> valid_configurations(Evaluator& evaluator);

/// The same, or nothing if there are more than `limit`, or if they are so sparse that finding them would take long.
std::optional<std::vector<Configuration>> few_valid_configurations(Evaluator& evaluator, std::size_t limit);

/// The first of those, without listing the others.
std::optional<Configuration> first_valid_configuration(Evaluator& evaluator);

/// A random valid configuration, without listing any. It has the values of `wanted` as far as the rules allow, the
/// first parameters' above all. Nothing if none turns up soon.
std::optional<Configuration> draw_configuration(Evaluator& evaluator, Random& random, const Configuration& wanted = {});

/// The spec's default if it has one, whether or not it is valid, with `pinned` in place of its own values.
/// The evaluator is left at it.
std::optional<Configuration> default_configuration(Evaluator& evaluator, const Record& pinned = {});

/// The message for a problem that nothing fits. Names the closest of `candidates`, or else of the spec's combinations.
std::string nothing_fits(Evaluator& evaluator, const Problem& problem, const Device& device,
                         std::vector<ListedConfiguration> candidates, const Restrictions& restrictions = {});

}  // namespace foretune
