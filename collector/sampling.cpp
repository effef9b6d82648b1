#include "collector/sampling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "foretune/error.hpp"
#include "kernels/hooks.hpp"
#include "predictor/base/random.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/spec/launch_code.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_misses = 5000;
constexpr std::size_t max_witnesses = 256;

std::int64_t sample_integer(std::int64_t min, std::int64_t max, Random& random) {
  const double span = static_cast<double>(max) - static_cast<double>(min);
  if (span < 16) return random.between(min, max);
  const double offset = min > 0 ? 0 : 1 - static_cast<double>(min);
  const double drawn = std::min(
      random.log_uniform(static_cast<double>(min) + offset, static_cast<double>(max) + offset + 1) - offset, 0x1p62);
  auto value = static_cast<std::int64_t>(std::floor(drawn));
  if (value > 1 && random.chance(0.7)) {
    const auto top_bit = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value))) - 1;
    const std::int64_t unit = std::int64_t{1} << random.between(std::max(top_bit - 5, 0), top_bit);
    value = (value + unit / 2) / unit * unit;
  }
  return std::clamp(value, min, max);
}

Value sample_field(const ProblemField& field, Random& random) {
  if (field.default_value && random.chance(0.5)) return *field.default_value;
  if (!field.values.empty()) return field.values[random.index(field.values.size())];
  if (const std::int64_t step = field.multiple_of; field.kind == Kind::integer)
    return step * sample_integer(field.min.integer() / step, field.max.integer() / step, random);
  return field.min.real() > 0 ? random.log_uniform(field.min.real(), field.max.real())
                              : random.uniform(field.min.real(), field.max.real());
}

// A search for a valid configuration can take milliseconds, but one that an earlier problem had mostly fits too.
class Witnesses {
 public:
  explicit Witnesses(const Spec& spec) : code_(spec) {}

  bool has_one_for(Evaluator& evaluator) {
    if (evaluator.broken_rule(0) != nullptr) return false;
    if (std::ranges::any_of(found_, [&](const Configuration& each) { return code_.check(evaluator, each, {}); }))
      return true;
    std::optional<Configuration> first = first_valid_configuration(evaluator);
    if (first && found_.size() < max_witnesses) found_.push_back(*first);
    return first.has_value();
  }

 private:
  LaunchCode code_;
  std::vector<Configuration> found_;
};

}  // namespace

Record sample_from_ranges(const Spec& spec, std::uint64_t seed) {
  Random random(seed);
  Record fields;
  for (const ProblemField& field : spec.fields) fields.push_back({field.name, sample_field(field, random)});
  return fields;
}

std::vector<ListedProblem> sample_problems(const Kernel& kernel, const Device& device, std::size_t count,
                                           std::uint64_t seed, const std::set<std::uint64_t>& excluded_groups) {
  const Spec& spec = *kernel.spec;
  Evaluator evaluator(spec, device);
  Random random(seed);
  std::vector<ListedProblem> problems;
  std::set<std::uint64_t> seen;
  Witnesses witnesses(spec);
  Problem problem;
  for (std::size_t misses = 0; problems.size() < count && misses < max_misses; ++misses) {
    problem = bind_problem(
        spec, spec.sampler.empty() ? sample_from_ranges(spec, random.next()) : call_sampler(kernel, random.next()));
    evaluator.set_problem(problem);
    if (excluded_groups.contains(group_hash(spec, problem, device.name)) ||
        !seen.insert(problem_hash(spec, problem)).second)
      continue;
    if (!witnesses.has_one_for(evaluator)) continue;
    problems.push_back({problem, {}, "a sampled problem"});
    misses = 0;
  }
  if (problems.empty() && count > 0) {
    evaluator.check_problem(problem);
    throw InputError(fmt::format("{}: no sampled problem can be measured. For example, {}", spec.origin,
                                 nothing_fits(evaluator, problem, device, {})));
  }
  return problems;
}

}  // namespace foretune
