#include "tuner/installation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/installed_models.hpp"
#include "predictor/base/files.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t max_races = 256;
// Their binaries are compiled together, and the clock is read only between groups.
constexpr std::size_t races_per_group = 16;
constexpr std::size_t race_repeats = 5;
// What it counts for if only one of the two has a configuration that runs.
constexpr double walkover = 2;

struct Race {
  const ListedProblem* problem;
  /// The new model's choice and the old one's, where they have one.
  std::array<std::optional<Configuration>, 2> choices;
};

std::optional<Configuration> choice_of(const std::optional<Predictor>& predictor, const Problem& problem,
                                       Evaluator& evaluator) {
  evaluator.set_problem(problem);
  evaluator.set_pruning(false);
  try {
    auto chosen =
        predictor ? predicted_configuration(*predictor, problem, evaluator) : default_configuration(evaluator);
    return chosen && evaluator.broken_rule() == nullptr ? chosen : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // nothing fits
  }
}

// If the model has seen every problem, it is raced on those: they are then the ones that the user asked for.
std::vector<const ListedProblem*> problems_to_race(const std::vector<CollectTask>& tasks, const Predictor& fresh) {
  std::vector<const ListedProblem*> unseen;
  std::vector<const ListedProblem*> seen;
  for (const CollectTask& task : tasks) {
    const Record fields = to_record(*fresh.model().spec, task.problem.problem);
    (fresh.model().was_trained_on(fields, fresh.device().name) ? seen : unseen).push_back(&task.problem);
    if (unseen.size() == max_races) break;
  }
  seen.resize(std::min(seen.size(), max_races));
  return unseen.empty() ? seen : unseen;
}

// The old choice's time over the new one's. 0 if the new one cannot be trusted, and nothing if neither runs.
std::optional<double> speedup_in(const Race& race, Backend& backend, const Monitor& monitor) {
  const auto& [fresh, old] = race.choices;
  std::vector<Configuration> candidates;
  if (fresh) candidates.push_back(*fresh);
  if (old && old != fresh) candidates.push_back(*old);
  if (candidates.empty()) return std::nullopt;
  const std::vector<Measurement> results = backend.measure(*race.problem, 0, candidates, race_repeats);
  if (fresh && condemns(results.front().outcome)) {
    const Spec& spec = *backend.kernel().spec;
    monitor.note(fmt::format("the new model's {} fails on {}: {}", describe(spec, *fresh),
                             describe(spec, race.problem->problem), to_string(results.front().outcome)));
    return 0;
  }
  const bool fresh_runs = fresh && results.front().outcome == Outcome::ok;
  const bool old_runs = old && results.back().outcome == Outcome::ok;
  if (fresh_runs && old_runs) return results.back().time_us / results.front().time_us;
  return fresh_runs ? std::optional(walkover) : old_runs ? std::optional(1 / walkover) : std::nullopt;
}

}  // namespace

Installation::Installation(const Target& target, const Device& device)
    : target_(target), path_(installed_path(target.name, device)) {
  if (!target.kernel) target.runnable();
  const std::filesystem::path work = std::filesystem::path(work_file("")).parent_path();
  std::error_code error;
  if (std::filesystem::create_directories(work, error); error || ::access(path_.parent_path().c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot install in {}: {}. FORETUNE_MODELS names another folder",
                                 path_.parent_path().string(), error ? error.message() : system_error_text()));
  }
  try {
    if (const Models models = target.find_models(""); !models.empty())
      in_use_.emplace(closest_model(models, device), device);
  } catch (const InputError& stale) {
    target.monitor.note(fmt::format("starting from nothing, since {}", stale.what()));
  }
}

std::string Installation::work_file(const char* extension) const {
  return (path_.parent_path() / "work" / path_.filename()).replace_extension(extension);
}

InstallResult Installation::offer(const std::string& model_file, const Collecting& collecting,
                                  Duration patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  Backend& backend = *collecting.backend;
  const std::string bytes = read_file(model_file, max_model_bytes);
  const std::optional fresh = Predictor::from_bytes(bytes, backend.identity().device);
  Evaluator evaluator(*backend.kernel().spec, backend.identity().device);
  const std::vector<const ListedProblem*> problems = problems_to_race(collecting.tasks, *fresh);

  InstallResult result;
  double log_speedups = 0;
  for (std::size_t first = 0; first < problems.size(); first += races_per_group) {
    if (result.problems > 0 && patience.count() > 0 && std::chrono::steady_clock::now() > deadline) break;
    std::vector<Race> races;
    std::vector<ProblemAndConfiguration> pairs;
    for (std::size_t i = first; i < std::min(first + races_per_group, problems.size()); ++i) {
      const Problem& problem = problems[i]->problem;
      races.push_back({problems[i], {choice_of(fresh, problem, evaluator), choice_of(in_use_, problem, evaluator)}});
      for (const auto& choice : races.back().choices) {
        if (choice) pairs.emplace_back(problem, *choice);
      }
    }
    backend.build_ahead(pairs);
    for (const Race& race : races) {
      try {
        const std::optional<double> speedup = speedup_in(race, backend, target_.monitor);
        log_speedups += std::log(speedup.value_or(1));
        result.problems += speedup ? 1 : 0;
      } catch (const ProblemUnavailable&) {
        continue;  // too large for this GPU, or not recorded
      }
    }
    target_.monitor.report({"timing", static_cast<double>(first + races.size()) / static_cast<double>(problems.size()),
                            fmt::format("{} problems", result.problems)});
  }
  if (result.problems == 0) throw Error(fmt::format("{} could not be timed, so it is not installed", model_file));
  result.speedup = std::exp(log_speedups / static_cast<double>(result.problems));
  if (result.speedup < 1) return result;
  publish_file(path_, bytes);
  result.file = path_;
  return result;
}

}  // namespace foretune::tuner
