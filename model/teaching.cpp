#include "model/teaching.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "model/calibration.hpp"
#include "model/imagining.hpp"
#include "model/initial_weights.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

// The share of the groups that each teacher does not see, and is then examined on.
constexpr double max_unseen = 0.1;
// A winner says far less than a sweep, so a decoder that learns from winners is held back more.
constexpr double decoder_decay = 1.5;
constexpr std::size_t min_examined = 10;
constexpr double loss_for_full_rate = 0.1;
constexpr double min_rate_factor = 0.125;
constexpr double problems_for_full_rate = 30;
// Teachers that start from nothing join the others unless they lose this many times as much.
constexpr double tolerated_loss = 1.25;
constexpr double teachers_part_of_time = 0.55;

FitProgress part_of(const FitProgress& whole, double from, double to) {
  return [=](double done, double loss) { whole(std::lerp(from, to, done), loss); };
}

// Networks are trained side by side, each on one thread, so the result does not depend on the number of cores.
void side_by_side(std::size_t count, const FitProgress& progress,
                  const std::function<void(std::size_t, const FitProgress&)>& train_one) {
  std::mutex mutex;
  std::vector<double> done(count);
  in_parallel(count, [&](std::size_t i) {
    train_one(i, [&](double own, double loss) {
      const std::lock_guard lock(mutex);
      done[i] = own;
      progress(std::accumulate(done.begin(), done.end(), 0.0) / static_cast<double>(count), loss);
    });
  });
}

std::vector<const Example*> those_of(const std::vector<Example>& examples,
                                     const std::function<bool(const Example&)>& is_wanted = {}) {
  std::vector<const Example*> wanted;
  for (const Example& example : examples) {
    if (!is_wanted || is_wanted(example)) wanted.push_back(&example);
  }
  return wanted;
}

double mean_of(const std::vector<double>& all) {
  return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(std::max<std::size_t>(all.size(), 1));
}

struct Teachers {
  std::vector<Weights> weights;
  /// For the model that learns from them.
  double learning_rate = 0;
  /// Of their choices on problems that they did not see: on all of those, and on those that were swept completely.
  std::vector<double> losses;
  std::vector<double> true_losses;
};

Teachers train_teachers(const Model& model, const Model* earlier, const std::vector<Example>& measured,
                        const TrainSettings& settings, const FitProgress& progress) {
  const Part part = model.search.use_scorer ? Part::scorer : Part::decoder;
  const double unseen = std::min(max_unseen, 1 / static_cast<double>(settings.teachers));
  const auto is_unseen_by = [&](std::size_t teacher) {
    return [=](const Example& example) { return static_cast<std::size_t>(example.fold / unseen) == teacher; };
  };
  Teachers teachers{std::vector<Weights>(settings.teachers), settings.learning_rate, {}, {}};
  side_by_side(settings.teachers, progress, [&](std::size_t i, const FitProgress& report) {
    TrainSettings own = settings;
    own.seed += 1000 * i;
    if (part == Part::decoder) own.weight_decay *= decoder_decay;
    const std::vector<const Example*> seen = those_of(measured, std::not_fn(is_unseen_by(i)));
    teachers.weights[i] = earlier != nullptr ? inherited_weights(model, *earlier, own) : initial_weights(model, own);
    Batches batches(model, part, seen.empty() ? those_of(measured) : seen, own);
    fit(teachers.weights[i], batches, own, report);
  });
  for (std::size_t i = 0; i < settings.teachers && part == Part::scorer; ++i) {
    const std::vector<const Example*> examined = those_of(measured, is_unseen_by(i));
    if (examined.size() == measured.size()) continue;
    const std::vector<double> losses = choice_losses(teachers.weights[i], examined);
    for (std::size_t j = 0; j < losses.size(); ++j) {
      teachers.losses.push_back(losses[j]);
      if (examined[j]->is_complete) teachers.true_losses.push_back(losses[j]);
    }
  }
  return teachers;
}

Teachers retrain_teachers(const Model& model, const Model& earlier, const std::vector<Example>& measured,
                          const TrainSettings& settings, const FitProgress& progress) {
  // A few contenders for each problem are soon learnt by heart, at the cost of what the earlier model knew.
  const bool is_mostly_partial = 2 * std::ranges::count(measured, true, &Example::is_complete) < std::ssize(measured);
  TrainSettings heirs = settings;
  if (is_mostly_partial) heirs.steps = (heirs.steps + 3) / 4;
  heirs.learning_rate *= std::min(static_cast<double>(measured.size()) / problems_for_full_rate, 1.0);
  if (!model.search.use_scorer || !earlier.weights.has_scorer())
    return train_teachers(model, &earlier, measured, heirs, progress);

  // Muon's steps do not shrink with the error, so at the full rate a nearly right model would forget what few
  // measurements do not cover.
  const double loss = mean_of(choice_losses(inherited_weights(model, earlier, settings), those_of(measured)));
  heirs.learning_rate *= std::clamp(loss / loss_for_full_rate, min_rate_factor, 1.0);
  Teachers teachers = train_teachers(model, &earlier, measured, heirs, part_of(progress, 0, 0.4));

  // On a distant device, the earlier model's habits mislead as much as they help.
  TrainSettings beginners = settings;
  beginners.keeps_to_start = false;
  beginners.steps = (settings.steps + 1) / 2;
  Teachers fresh = train_teachers(model, nullptr, measured, beginners, part_of(progress, 0.4, 1));
  if (fresh.losses.size() >= min_examined && mean_of(fresh.losses) < tolerated_loss * mean_of(teachers.losses)) {
    std::ranges::move(fresh.weights, std::back_inserter(teachers.weights));
    teachers.learning_rate = settings.learning_rate;
  }
  return teachers;
}

}  // namespace

void teach(Model& model, const Model* earlier, const Curriculum& curriculum, const std::vector<Example>& measured,
           const TrainSettings& settings, const FitProgress& progress) {
  const bool has_scorer = model.search.use_scorer;
  const FitProgress at_first = part_of(progress, 0, teachers_part_of_time);
  const Teachers teachers = earlier != nullptr ? retrain_teachers(model, *earlier, measured, settings, at_first)
                                               : train_teachers(model, nullptr, measured, settings, at_first);
  // A forest would know nothing of what an earlier model learnt.
  const auto forest =
      !has_scorer && earlier == nullptr ? std::make_unique<Forest>(model, curriculum, settings.seed) : nullptr;
  const std::vector<Example> imagined =
      imagined_examples(model, teachers.weights, forest.get(), curriculum.lessons, settings);

  model.weights = teachers.weights.front();
  side_by_side(has_scorer ? 2 : 1, part_of(progress, teachers_part_of_time, 1),
               [&](std::size_t i, const FitProgress& report) {
                 const Part part = i == 0 ? Part::decoder : Part::scorer;
                 TrainSettings own = settings;
                 own.learning_rate = teachers.learning_rate;
                 own.weight_decay /= 4;  // there is little left to learn by heart
                 if (!has_scorer) own.steps *= 2;
                 if (part == Part::scorer) own.steps += own.steps / 2;
                 std::vector<const Example*> examples = those_of(imagined.empty() ? measured : imagined);
                 // Only measurements tell the decoder of candidates that are poor on the whole, and yet often win.
                 while (has_scorer && part == Part::decoder && 3 * examples.size() < 4 * imagined.size())
                   std::ranges::copy(those_of(measured), std::back_inserter(examples));
                 Batches batches(model, part, std::move(examples), own);
                 fit(model.weights, batches, own, report);
               });
  if (teachers.true_losses.size() >= min_examined) {
    model.search.doubt_scale = doubt_scale_for(model, measured, mean_of(teachers.true_losses));
  } else if (has_scorer && earlier != nullptr && earlier->weights.has_scorer()) {
    // Its doubts shrink as it learns a few problems by heart, and nothing shows that it may be surer than it was.
    const double loss = expected_loss(inherited_weights(model, *earlier, settings), earlier->search, measured);
    model.search.doubt_scale = doubt_scale_for(model, measured, loss);
  }
}

}  // namespace foretune
