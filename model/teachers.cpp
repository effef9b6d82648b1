#include "model/teachers.hpp"

#include <algorithm>

#include "model/calibration.hpp"
#include "model/initial_weights.hpp"
#include "model/training_set.hpp"

namespace foretune {
namespace {

constexpr double loss_for_full_rate = 0.1;
constexpr double min_rate_factor = 0.125;
// Teachers that start from nothing join the others unless they lose this many times as much.
constexpr double tolerated_loss = 1.25;
// Two teachers whose choices lose less than this on problems that they did not see leave more nothing to gain.
constexpr double negligible_loss = 0.001;
constexpr std::size_t first_teachers = 2;
// What holds a scorer back is its decay over all steps, so the short training of a small table decays faster.
constexpr double steps_for_plain_decay = 2000;
constexpr double max_decay_factor = 6;
// Teachers whose choices lose this much may have learnt what the features cannot tell, so stricter training is tried.
constexpr double worrying_loss = 0.025;
constexpr double stronger_decay = 4;
// That is kept if it chooses better, and its error is at most this many times as large.
constexpr double tolerated_error = 1.03;
// Of the learning rate of a scorer that starts from nothing.
constexpr double heirs_rate_factor = 0.25;

// Adds teachers until there are `count`, and returns the sum of their errors on problems that they did not see.
double add_teachers(const Model& model, const Model* earlier, const ScorerExamples& measured, std::size_t count,
                    const TrainSettings& settings, const FitProgress& progress, Teachers& teachers) {
  const std::size_t first = teachers.weights.size();
  teachers.weights.resize(count);
  teachers.steps.resize(count);
  std::vector<ScorerExamples> unseen(count);
  side_by_side(count - first, progress, [&](std::size_t job, const FitProgress& report) {
    const std::size_t i = first + job;
    TrainSettings own = settings;
    own.seed += 1000 * i;
    if (earlier == nullptr)
      own.weight_decay *= std::clamp(steps_for_plain_decay / static_cast<double>(own.steps), 1.0, max_decay_factor);
    ScorerExamples seen;
    for (const ScorerExample* example : measured)
      (is_held_out(example->fold, i, settings.teachers) ? unseen[i] : seen).push_back(example);
    if (seen.empty()) seen.swap(unseen[i]);
    teachers.weights[i] = earlier != nullptr ? inherited_weights(model, *earlier, own) : initial_weights(model, own);
    teachers.steps[i] = static_cast<double>(
        fit_scorer(teachers.weights[i], seen, settings.stops_early ? unseen[i] : ScorerExamples(), own, report));
  });
  double error = 0;
  for (std::size_t i = first; i < count; ++i) {
    error += mean_loss(teachers.weights[i], unseen[i], settings);
    const std::vector<double> losses = choice_losses(teachers.weights[i], unseen[i]);
    for (std::size_t j = 0; j < losses.size(); ++j) {
      teachers.losses.push_back(losses[j]);
      if (unseen[i][j]->is_complete) teachers.true_losses.push_back(losses[j]);
    }
  }
  return error;
}

Teachers train_alike(const Model& model, const Model* earlier, const ScorerExamples& measured, TrainSettings settings,
                     const FitProgress& progress) {
  Teachers teachers{.learning_rate = settings.learning_rate};
  const std::size_t first = std::min(first_teachers, settings.teachers);
  const double first_part = static_cast<double>(first) / static_cast<double>(settings.teachers);
  const double error =
      add_teachers(model, earlier, measured, first, settings, part_of(progress, 0, first_part), teachers);
  teachers.one_is_enough =
      earlier == nullptr && teachers.true_losses.size() >= min_losses && mean_of(teachers.losses) < negligible_loss;
  if (teachers.one_is_enough) return teachers;
  if (earlier == nullptr && teachers.losses.size() >= min_losses && mean_of(teachers.losses) > worrying_loss) {
    TrainSettings stricter = settings;
    stricter.weight_decay *= stronger_decay;
    stricter.whitens = false;
    Teachers others{.learning_rate = settings.learning_rate};
    const FitProgress standing = part_of(progress, first_part, first_part);
    const double others_error = add_teachers(model, nullptr, measured, first, stricter, standing, others);
    if (others_error < tolerated_error * error && mean_of(others.losses) < mean_of(teachers.losses)) {
      teachers = std::move(others);
      settings = stricter;
    }
  }
  add_teachers(model, earlier, measured, settings.teachers, settings, part_of(progress, first_part, 1), teachers);
  return teachers;
}

}  // namespace

double mean_of(const std::vector<double>& all) {
  return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(std::max<std::size_t>(all.size(), 1));
}

Teachers train_teachers(const Model& model, const Model* earlier, const ScorerExamples& measured,
                        const TrainSettings& settings, const FitProgress& progress) {
  if (earlier == nullptr) return train_alike(model, nullptr, measured, settings, progress);
  const auto complete = static_cast<std::size_t>(std::ranges::count(measured, true, &ScorerExample::is_complete));
  TrainSettings heirs = settings.for_heirs(measured.size(), complete);
  if (!earlier->weights.has_scorer()) return train_alike(model, earlier, measured, heirs, progress);

  // Muon's steps do not shrink with the error, so at the full rate a nearly right model would forget what few
  // measurements do not cover.
  const double loss = mean_of(choice_losses(inherited_weights(model, *earlier, settings), measured));
  heirs.learning_rate *= heirs_rate_factor * std::clamp(loss / loss_for_full_rate, min_rate_factor, 1.0);
  Teachers teachers = train_alike(model, earlier, measured, heirs, part_of(progress, 0, 0.4));
  teachers.steps = {static_cast<double>(settings.steps)};

  // On a distant device, the earlier model's habits mislead as much as they help.
  TrainSettings beginners = settings;
  beginners.keeps_to_start = false;
  Teachers fresh = train_alike(model, nullptr, measured, beginners, part_of(progress, 0.4, 1));
  if (fresh.losses.size() >= min_losses && mean_of(fresh.losses) < tolerated_loss * mean_of(teachers.losses)) {
    std::ranges::move(fresh.weights, std::back_inserter(teachers.weights));
    teachers.learning_rate = settings.learning_rate;
  }
  return teachers;
}

}  // namespace foretune
