#include "model/imagining.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "foretune/error.hpp"
#include "model/fit_encoding.hpp"
#include "model/polling.hpp"
#include "model/scoring.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

// From an earlier model, whose knowledge lasts only where it is rehearsed.
constexpr std::size_t min_imagined = 5000;
constexpr std::size_t max_imagined = 30'000;
constexpr std::size_t lessons_per_job = 500;
constexpr std::size_t attempts_per_lesson = 4;
constexpr int draws_per_field = 8;
constexpr double max_change = 3;
constexpr std::size_t best_results = 24;
constexpr std::size_t other_results = 16;

// Keeps the best, and a draw of the rest that favours the better.
void thin_out(std::vector<Lesson::Result>& results, Random& random) {
  if (results.size() <= best_results + other_results) return;
  const auto spare = static_cast<double>(results.size() - best_results - other_results);
  for (std::size_t i = 0; i < other_results; ++i) {
    const double place = (static_cast<double>(i) + random.uniform()) / other_results;
    results[best_results + i] = results[best_results + i + static_cast<std::size_t>(spare * place * place)];
  }
  results.resize(best_results + other_results);
}

// Another measured problem's value, not too far from this one.
Value nearby_value(const std::vector<Lesson>& measured, std::size_t field, const Value& value, Random& random) {
  for (int draw = 0; draw < draws_per_field; ++draw) {
    const Value& other = measured[random.index(measured.size())].problem.values[field];
    if (value.kind() == Kind::word) return other;
    const double ratio = (std::abs(other.real()) + 1e-9) / (std::abs(value.real()) + 1e-9);
    if (other != value && ratio < max_change && ratio > 1 / max_change) return other;
  }
  return value;
}

// Fields that are equal, such as a square's sides, mostly stay so.
Problem varied(const Spec& spec, const std::vector<Lesson>& measured, Problem problem, Random& random) {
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

// Lessons with no results yet, in jobs of one device each.
std::vector<std::vector<Lesson>> imagined_problems(const Model& model, const std::vector<Lesson>& measured,
                                                   const TrainSettings& settings) {
  const std::size_t count = std::clamp(settings.imagined * measured.size(), settings.keeps_to_start ? min_imagined : 0,
                                       std::max(max_imagined, measured.size()));
  std::vector<Evaluator> evaluators = evaluators_of(model);
  std::vector<std::vector<Lesson>> jobs(model.devices.size());
  std::set<std::uint64_t> seen;
  Random random(settings.seed + 2);
  for (std::size_t attempt = 0; seen.size() < count && attempt < attempts_per_lesson * count; ++attempt) {
    const Lesson& like = measured[attempt % measured.size()];
    Problem problem = attempt < measured.size() ? like.problem : varied(*model.spec, measured, like.problem, random);
    evaluators[like.device].set_problem(problem);
    if (evaluators[like.device].broken_rule(0) != nullptr ||
        !seen.insert(problem_hash(*model.spec, problem) + like.device).second)
      continue;
    if (jobs[like.device].size() == lessons_per_job) jobs.push_back(std::exchange(jobs[like.device], {}));
    jobs[like.device].push_back({std::move(problem), like.device, {}});
  }
  std::erase_if(jobs, [](const std::vector<Lesson>& job) { return job.empty(); });
  return jobs;
}

}  // namespace

std::vector<Example> imagined_examples(const Model& model, const std::vector<Weights>& teachers, const Forest* forest,
                                       const std::vector<Lesson>& measured, const TrainSettings& settings) {
  std::vector<std::shared_ptr<const Model>> decoders;
  for (std::size_t i = 0; i < teachers.size() && !model.search.use_scorer; ++i) {
    const auto own = std::make_shared<Model>(model);
    own->weights = teachers[i];
    decoders.push_back(own);
  }
  const std::vector<std::vector<Lesson>> jobs = imagined_problems(model, measured, settings);
  std::vector<std::vector<Example>> made(jobs.size());
  in_parallel(jobs.size(), [&](std::size_t job) {
    const std::size_t device = jobs[job].front().device;
    Scoring scoring(model, device);
    Polling polling(model, decoders, forest, device, settings.temperature);
    Random random(settings.seed + job);
    const MakeExample make = example_maker(model, device, settings);
    std::vector<Configuration> polled;
    for (Lesson lesson : jobs[job]) {
      try {
        lesson.results =
            decoders.empty() ? scoring.rank(lesson.problem, teachers) : polling.rank(lesson.problem, polled);
      } catch (const InputError&) {
        continue;  // the search for a valid configuration gave up
      }
      thin_out(lesson.results, random);
      if (auto example = make(lesson, decoders.empty() ? model.configurations : polled))
        made[job].push_back(std::move(*example));
    }
  });
  std::vector<Example> examples;
  for (std::vector<Example>& own : made) std::ranges::move(own, std::back_inserter(examples));
  return examples;
}

}  // namespace foretune
