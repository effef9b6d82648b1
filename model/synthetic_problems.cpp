#include "model/synthetic_problems.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "model/fit_encoding.hpp"

namespace foretune {
namespace {

constexpr std::size_t attempts_per_problem = 4;
constexpr int draws_per_field = 8;
constexpr double max_change = 3;
constexpr std::size_t best_results = 32;
constexpr std::size_t other_results = 16;

// Another measured problem's value, not too far from this one.
Value nearby_value(const std::vector<Example>& measured, std::size_t field, const Value& value, Random& random) {
  for (int draw = 0; draw < draws_per_field; ++draw) {
    const Value& other = measured[random.index(measured.size())].problem.values[field];
    if (value.kind() == Kind::word) return other;
    const double ratio = (std::abs(other.real()) + 1e-9) / (std::abs(value.real()) + 1e-9);
    if (other != value && ratio < max_change && ratio > 1 / max_change) return other;
  }
  return value;
}

// Fields that are equal, such as a square's sides, mostly stay so.
Problem varied(const Spec& spec, const std::vector<Example>& measured, Problem problem, Random& random) {
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    const bool is_size = spec.fields[i].values.empty() && !spec.fields[i].default_value;
    if (!random.chance(spec.fields[i].batch ? 0.7 : is_size ? 0.35 : 0.05)) continue;
    const Value before = std::exchange(problem.values[i], nearby_value(measured, i, problem.values[i], random));
    if (spec.fields[i].batch || before.kind() != Kind::integer || before.integer() < 3 || random.chance(0.25)) continue;
    for (std::size_t j = 0; j < spec.fields.size(); ++j) {
      if (problem.values[j] == before && !spec.fields[j].batch && spec.fields[j].values.empty())
        problem.values[j] = problem.values[i];
    }
  }
  return problem;
}

}  // namespace

std::vector<SyntheticProblem> synthetic_problems(const Scoring& scoring, const std::vector<Example>& measured,
                                                 std::size_t count, std::uint64_t seed) {
  const Spec& spec = *scoring.model().spec;
  std::vector<Evaluator> evaluators = evaluators_of(scoring.model());
  std::vector<SyntheticProblem> problems;
  std::set<std::uint64_t> seen;
  Random random(seed + 2);
  for (std::size_t attempt = 0; problems.size() < count && attempt < attempts_per_problem * count; ++attempt) {
    const Example& origin = measured[attempt % measured.size()];
    Problem problem = attempt < measured.size() ? origin.problem : varied(spec, measured, origin.problem, random);
    evaluators[origin.device].set_problem(problem);
    if (evaluators[origin.device].broken_rule(0) == nullptr &&
        seen.insert(problem_hash(spec, problem) + origin.device).second)
      problems.push_back({std::move(problem), &origin});
  }
  return problems;
}

std::vector<std::uint32_t> thinned(const std::vector<Example::Result>& results, Random random) {
  const std::size_t count = std::min(results.size(), best_results + other_results);
  const auto spare = static_cast<double>(results.size() - count);
  std::vector<std::uint32_t> kept;
  for (std::size_t i = 0; i < count; ++i) {
    const double place =
        i < best_results ? 0 : (static_cast<double>(i - best_results) + random.uniform()) / other_results;
    kept.push_back(results[i + static_cast<std::size_t>(spare * place * place)].configuration);
  }
  return kept;
}

}  // namespace foretune
