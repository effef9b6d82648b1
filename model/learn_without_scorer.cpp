#include <algorithm>

#include "foretune/error.hpp"
#include "model/fit_decoder.hpp"
#include "model/initial_weights.hpp"
#include "model/learning.hpp"
#include "model/polling.hpp"
#include "model/synthetic_problems.hpp"

namespace foretune {
namespace {

// A winner says far less than a sweep, so a decoder that learns from winners is held back more.
constexpr double decoder_decay = 1.5;
constexpr double decoders_part_of_time = 0.55;

std::vector<std::shared_ptr<const Model>> train_decoders(const Model& model, const Model* earlier,
                                                         const std::vector<DecoderExample>& measured,
                                                         const TrainSettings& settings, const FitProgress& progress) {
  std::vector<std::shared_ptr<const Model>> teachers(settings.teachers);
  side_by_side(settings.teachers, progress, [&](std::size_t i, const FitProgress& report) {
    TrainSettings own = settings;
    own.seed += 1000 * i;
    own.weight_decay *= decoder_decay;
    std::vector<const DecoderExample*> seen = pointers_to(measured);
    std::erase_if(seen,
                  [&](const DecoderExample* example) { return is_held_out(example->fold, i, settings.teachers); });
    const auto teacher = std::make_shared<Model>(model);
    teacher->weights = earlier != nullptr ? inherited_weights(model, *earlier, own) : initial_weights(model, own);
    fit_decoder(teacher->weights, model, seen.empty() ? pointers_to(measured) : seen, own, report);
    teachers[i] = teacher;
  });
  return teachers;
}

std::vector<DecoderExample> polled_examples(const Scoring& scoring, const Polling& polling, const TrainingSet& training,
                                            const TrainSettings& settings) {
  const std::vector<SyntheticProblem> problems = synthetic_problems(
      scoring, training.examples, settings.synthetic_count(training.examples.size(), 1), settings.seed);
  return gathered_in_parallel(problems.size(), [&](std::size_t i) -> std::optional<DecoderExample> {
    Example example{problems[i].problem, problems[i].origin->device, {}};
    std::vector<Configuration> configurations;
    try {
      example.results = polling.rank(example.problem, example.device, configurations);
    } catch (const InputError&) {
      return std::nullopt;  // the search for a valid configuration gave up
    }
    return encode_for_decoder(scoring, example, configurations, settings.temperature);
  });
}

}  // namespace

std::size_t learn_without_scorer(Model& model, const Model* earlier, const TrainingSet& training,
                                 const TrainSettings& settings, const FitProgress& progress) {
  const Scoring scoring(model);
  const std::vector<DecoderExample> measured =
      encode_for_decoder(scoring, training.examples, training.configurations, settings.temperature);
  if (measured.empty()) return 0;
  const auto complete = static_cast<std::size_t>(std::ranges::count(training.examples, true, &Example::is_complete));
  const TrainSettings for_teachers = earlier != nullptr ? settings.for_heirs(measured.size(), complete) : settings;
  const auto teachers =
      train_decoders(model, earlier, measured, for_teachers, part_of(progress, 0, decoders_part_of_time));
  // A forest would know nothing of what an earlier model learnt.
  const auto forest = earlier == nullptr ? std::make_unique<Forest>(model, training, settings.seed) : nullptr;
  const std::vector<DecoderExample> polled =
      polled_examples(scoring, Polling(scoring, teachers, forest.get(), settings.temperature), training, settings);

  model.weights = teachers.front()->weights;
  fit_decoder(model.weights, model, pointers_to(polled.empty() ? measured : polled),
              settings.for_student(2 * settings.steps, for_teachers.learning_rate),
              part_of(progress, decoders_part_of_time, 1));
  return measured.size();
}

}  // namespace foretune
