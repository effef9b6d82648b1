#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "collector/collector.hpp"
#include "collector/sampling.hpp"
#include "kernels/compile/overrides.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/base/random.hpp"
#include "predictor/space/census.hpp"
#include "predictor/space/enumerate.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t surveyed_problems = 40;
constexpr std::size_t census_problems = 4;
// No more problems are surveyed once they have had this many valid configurations in all.
constexpr std::size_t surveyed_candidates = 1'000'000;
constexpr std::size_t compiled_candidates = 6;
constexpr std::size_t drawn_candidates = 20'000;
constexpr double max_count = 1e18;
// What a pair cost on an H200: the flush, the check and the repeats, and then the kernel itself, which runs a few
// times and is on average several times slower than its floor.
constexpr double seconds_per_pair = 2e-4;
constexpr double floors_per_pair = 12;
constexpr double bytes_per_second = 4e12;
constexpr double operations_per_second = 5e13;
constexpr double tensor_operations_per_second = 7e14;
constexpr double seconds_per_binary = 0.5;

struct Survey {
  std::vector<std::size_t> valid_counts;
  double combinations = 0;
  std::vector<double> removed;
  /// The hashes of their labels.
  std::unordered_set<std::size_t> units;
  std::size_t binaries = 0;
  double seconds_per_problem = 0;
  std::vector<std::pair<Problem, Configuration>> examples;
  std::vector<std::string> warnings;
};

double floor_seconds(const Evaluator& evaluator) {
  const Spec& spec = evaluator.spec();
  double bytes = evaluator.real(spec.floor_bytes);
  const bool is_declared = bytes > 0;
  for (const Argument& argument : spec.arguments) {
    const BufferArgument* buffer = argument.buffer();
    if (is_declared || buffer == nullptr || spec.program[buffer->size].level > 0) continue;
    bytes += evaluator.real(buffer->size) * static_cast<double>(size_of(evaluator.element_type(buffer->type)));
  }
  const double rate =
      evaluator.integer(spec.floor_on_tensor_cores) != 0 ? tensor_operations_per_second : operations_per_second;
  return std::max(bytes / bytes_per_second, evaluator.real(spec.floor_operations) / rate);
}

// Of a space that is too large to list.
std::vector<Configuration> drawn_configurations(Evaluator& evaluator, Random& random) {
  std::vector<Configuration> drawn;
  while (drawn.size() < drawn_candidates) {
    std::optional<Configuration> one = draw_configuration(evaluator, random);
    if (!one) break;
    drawn.push_back(std::move(*one));
  }
  return drawn.empty() ? valid_configurations(evaluator) : drawn;
}

// As with birthdays: the rarer it is for two draws to share a binary, the more binaries there are.
std::size_t binaries_behind(std::size_t distinct, std::size_t draws, double valid_count) {
  if (2 * distinct < draws) return distinct;
  const auto repeats = static_cast<double>(draws - std::min(distinct, draws - 1));
  const auto pairs = static_cast<double>(draws * draws) / 2;
  return std::max(distinct, static_cast<std::size_t>(std::min(pairs / repeats, valid_count)));
}

Survey survey_of(const Kernel& kernel, const Device& device, std::span<const ListedProblem> problems) {
  const Spec& spec = *kernel.spec;
  Survey survey{.removed = std::vector<double>(spec.rules.size())};
  Evaluator evaluator(spec, device);
  std::vector<std::vector<bool>> used(spec.parameters.size(), std::vector<bool>(max_values));
  std::size_t candidates = 0;
  Random random(0);
  for (const ListedProblem& listed : problems) {
    if (candidates >= surveyed_candidates) break;
    evaluator.set_problem(listed.problem);
    auto listed_valid = few_valid_configurations(evaluator, max_valid_configurations);
    const std::vector<Configuration> valid =
        listed_valid ? std::move(*listed_valid) : drawn_configurations(evaluator, random);
    if (valid.empty()) throw InputError(nothing_fits(evaluator, listed.problem, device, {}));
    auto valid_count = static_cast<double>(valid.size());
    if (!listed_valid || survey.valid_counts.size() < census_problems) {
      const Census census = listed_valid ? take_census(evaluator) : estimate_census(evaluator, random);
      survey.combinations = census.combinations;
      for (std::size_t i = 0; i < spec.rules.size(); ++i) survey.removed[i] += census.removed[i];
      valid_count = std::clamp(census.valid, valid_count, max_count);
    }
    candidates += listed_valid ? valid.size() : surveyed_candidates;
    survey.valid_counts.push_back(static_cast<std::size_t>(valid_count));
    survey.examples.emplace_back(listed.problem, valid[random.index(valid.size())]);
    for (const Configuration& configuration : valid) {
      evaluator.set_configuration(configuration);
      for (const Unit& unit : units_of(kernel, evaluator)) survey.units.insert(std::hash<std::string>()(unit.label()));
      for (std::size_t i = 0; i < configuration.size(); ++i) {
        if (configuration[i] != absent) used[i][configuration[i]] = true;
      }
    }
    const double pair_seconds = seconds_per_pair + floors_per_pair * floor_seconds(evaluator);
    survey.seconds_per_problem += pair_seconds * valid_count;
    survey.binaries = survey.units.size();
    if (listed_valid) continue;
    survey.binaries = binaries_behind(survey.units.size(), valid.size(), valid_count);
    survey.warnings.emplace_back(
        "the configurations are too many to list, so the counts and times are estimated from a sample. "
        "'tune --budget' searches such a space");
  }
  const std::size_t surveyed = survey.valid_counts.size();
  survey.seconds_per_problem /= static_cast<double>(surveyed);
  for (double& removed : survey.removed) removed /= static_cast<double>(std::min(census_problems, surveyed));
  if (surveyed < problems.size())
    survey.warnings.push_back(
        fmt::format("the space is so large that only {} of {} problems were surveyed", surveyed, problems.size()));
  std::ranges::sort(survey.valid_counts);
  for (std::size_t i = 0; i < spec.parameters.size(); ++i) {
    for (std::size_t value = 0; value < spec.parameters[i].values.size(); ++value) {
      if (!used[i][value])
        survey.warnings.push_back(fmt::format("{}={} is valid for none of these problems", spec.parameters[i].name,
                                              spec.parameters[i].values[value].text()));
    }
  }
  return survey;
}

// Returns how many binaries were compiled. Throws InputError if none of the candidates can run.
std::size_t compile_some(const Kernel& kernel, const Device& device, const BuildSettings& settings, Survey& survey) {
  Builds builds(kernel, device.architecture, settings);
  Evaluator evaluator(*kernel.spec, device);
  survey.examples.resize(std::min(survey.examples.size(), compiled_candidates));
  builds.build_ahead(device, survey.examples);
  std::size_t failed = 0;
  for (const auto& [problem, configuration] : survey.examples) {
    evaluator.set_problem(problem);
    const Measurement failure = builds.build(evaluator, std::array{configuration}).front().failure;
    compile_reference(kernel, evaluator, device.architecture);
    if (failure.outcome == Outcome::ok) continue;
    survey.warnings.push_back(
        fmt::format("{}: {}: {}", describe(*kernel.spec, configuration), to_string(failure.outcome), failure.detail));
    if (++failed == survey.examples.size())
      throw InputError("none of the configurations that were tried can run, such as " + survey.warnings.back());
  }
  for (const auto& [label, build] : builds.all()) {
    if (build.facts.stack_bytes > 0)
      survey.warnings.push_back(fmt::format("{}keeps {} bytes in local memory", label, build.facts.stack_bytes));
  }
  return builds.all().size();
}

}  // namespace

Document lint(const BuildOptions& options, const Monitor& monitor) {
  const Target target(options.kernel, monitor);
  const Kernel kernel = target.kernel ? *target.kernel : target.runnable();
  const Spec& spec = *kernel.spec;
  const Device device =
      options.device.empty() && why_no_gpu() ? Device::named("h100") : choose_device(options.device, {});
  const std::vector<ListedProblem> problems = options.problems.empty()
                                                  ? sample_problems(kernel, device, surveyed_problems, options.seed)
                                                  : target.problems(spec, options.problems);
  check_problems(spec, device, problems);
  Survey survey = survey_of(kernel, device, problems);
  if (!target.is_builtin) std::ranges::move(source_warnings(kernel), std::back_inserter(survey.warnings));
  const std::size_t compiled =
      spec.launches.empty() ? 0 : compile_some(kernel, device, target.build_settings(options.backend), survey);

  const bool are_all = !options.problems.empty() || problems.size() < surveyed_problems;
  const std::size_t swept = options.samples.value_or(are_all ? problems.size() : default_sample_count);
  const double gpu_seconds = survey.seconds_per_problem * static_cast<double>(swept);
  const double compile_seconds = seconds_per_binary * static_cast<double>(survey.binaries) /
                                 (options.backend.jobs > 0 ? options.backend.jobs : usable_cores());
  const std::vector<std::size_t>& counts = survey.valid_counts;
  Document rules = Document::table();
  for (std::size_t i = 0; i < spec.rules.size(); ++i) {
    const Rule& rule = spec.rules[i];
    if (survey.removed[i] == 0 && rule.origin > Rule::Origin::pruning) continue;
    rules.set(rule.name, survey.removed[i] + (rules.find(rule.name) != nullptr ? rules[rule.name].real() : 0));
  }
  for (const std::string& warning : survey.warnings) monitor.note(warning);
  return Document::table(
      {{"kernel", spec.name},
       {"device", device.name},
       {"combinations", survey.combinations},
       {"valid",
        Document::table({{"min", counts.front()}, {"median", counts[counts.size() / 2]}, {"max", counts.back()}})},
       {"removed_by_rule", rules},
       {"binaries", survey.binaries},
       {"compiled", compiled},
       {"surveyed", counts.size()},
       {"problems", swept},
       {"estimated_gpu_seconds", gpu_seconds},
       {"estimated_compile_seconds", compile_seconds},
       {"warnings", Document::array(survey.warnings)}});
}

}  // namespace foretune::tuner
