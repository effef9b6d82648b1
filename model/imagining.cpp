#include "model/imagining.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "foretune/error.hpp"
#include "model/polling.hpp"
#include "model/scoring.hpp"
#include "predictor/base/random.hpp"

namespace foretune {
namespace {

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

}  // namespace

void imagine_lessons(const Model& model, const std::vector<Weights>& teachers, const std::vector<Lesson>& measured,
                     std::size_t count, const TrainSettings& settings,
                     const std::function<void(const Lesson&, const std::vector<Configuration>&)>& learn) {
  std::map<std::size_t, Scoring> scorings;
  std::map<std::size_t, Polling> pollings;
  std::vector<Configuration> polled;
  const auto rank = [&](const Lesson& lesson) {
    if (model.search.use_scorer)
      return scorings.try_emplace(lesson.device, model, lesson.device).first->second.rank(lesson.problem, teachers);
    return pollings.try_emplace(lesson.device, model, teachers, lesson.device, settings.temperature)
        .first->second.rank(lesson.problem, polled);
  };
  std::set<std::uint64_t> seen;
  Random random(settings.seed + 2);
  for (std::size_t attempt = 0, made = 0; made < count && attempt < attempts_per_lesson * count; ++attempt) {
    const Lesson& like = measured[attempt % measured.size()];
    Lesson lesson{attempt < measured.size() ? like.problem : varied(*model.spec, measured, like.problem, random),
                  like.device,
                  {}};
    if (!seen.insert(problem_hash(*model.spec, lesson.problem) + lesson.device).second) continue;
    try {
      lesson.results = rank(lesson);
    } catch (const InputError&) {
      continue;  // it breaks a rule
    }
    if (lesson.results.empty()) continue;
    thin_out(lesson.results, random);
    learn(lesson, model.search.use_scorer ? model.configurations : polled);
    ++made;
  }
}

}  // namespace foretune
