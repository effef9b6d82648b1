#include "model/teaching.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>

#include "model/calibration.hpp"
#include "model/initial_weights.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

// The share of the groups that each teacher does not see, and is then examined on.
constexpr double max_unseen = 0.1;
// A winner says far less than a sweep, so a decoder that learns from winners is held back more.
constexpr double decoder_decay = 4;
constexpr std::size_t min_examined = 10;
constexpr double teachers_part_of_time = 0.55;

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

}  // namespace

void teach(Model& model, const Model* earlier, const Curriculum& curriculum, const std::vector<Example>& measured,
           const TrainSettings& settings, const FitProgress& progress) {
  const auto first_weights = [&](const TrainSettings& own) {
    return earlier != nullptr ? inherited_weights(model, *earlier, own) : initial_weights(model, own);
  };
  const auto train_part = [&](Weights& weights, Part part, std::vector<const Example*> examples,
                              const TrainSettings& own, const FitProgress& report) {
    Batches batches(model, part, std::move(examples), own);
    fit(weights, batches, own, report);
  };
  const Part taught = model.search.use_scorer ? Part::scorer : Part::decoder;

  // A few contenders for each problem are soon learnt by heart, at the cost of what the earlier model knew.
  const bool is_mostly_partial =
      earlier != nullptr && 2 * std::ranges::count(measured, true, &Example::is_complete) < std::ssize(measured);
  std::vector<Weights> teachers(settings.teachers);
  std::vector<std::vector<double>> losses(teachers.size());
  const double unseen = std::min(max_unseen, 1 / static_cast<double>(teachers.size()));
  side_by_side(
      teachers.size(), [&](double done, double loss) { progress(done * teachers_part_of_time, loss); },
      [&](std::size_t i, const FitProgress& report) {
        TrainSettings own = settings;
        own.seed += 1000 * i;
        if (taught == Part::decoder) own.weight_decay *= decoder_decay;
        if (is_mostly_partial) own.steps = (own.steps + 3) / 4;
        const auto is_unseen = [&](const Example& example) {
          return static_cast<std::size_t>(example.fold / unseen) == i;
        };
        const std::vector<const Example*> seen = those_of(measured, std::not_fn(is_unseen));
        train_part(teachers[i] = first_weights(own), taught, seen.empty() ? those_of(measured) : seen, own, report);
        if (!seen.empty() && taught == Part::scorer)
          losses[i] = choice_losses(teachers[i], those_of(measured, is_unseen));
      });

  const std::vector<Example> imagined = imagined_examples(model, teachers, curriculum, settings);
  model.weights = teachers.front();
  side_by_side(
      taught == Part::scorer ? 2 : 1,
      [&](double done, double loss) { progress(std::lerp(teachers_part_of_time, 1, done), loss); },
      [&](std::size_t i, const FitProgress& report) {
        TrainSettings own = settings;
        own.weight_decay /= 4;  // there is little left to learn by heart
        own.steps += taught == Part::decoder ? own.steps : i == 0 ? 0 : own.steps / 2;
        std::vector<const Example*> examples = those_of(imagined.empty() ? measured : imagined);
        // Only measurements tell the decoder of candidates that are poor on the whole, and yet often win.
        while (taught == Part::scorer && i == 0 && 3 * examples.size() < 4 * imagined.size())
          std::ranges::copy(those_of(measured), std::back_inserter(examples));
        train_part(model.weights, i == 0 ? Part::decoder : Part::scorer, std::move(examples), own, report);
      });
  for (std::size_t i = 1; i < losses.size(); ++i)
    losses.front().insert(losses.front().end(), losses[i].begin(), losses[i].end());
  if (earlier != nullptr) model.search.doubt_scale = earlier->search.doubt_scale;
  if (losses.front().size() >= min_examined)
    model.search.doubt_scale = doubt_scale_for(model, measured, losses.front());
}

}  // namespace foretune
