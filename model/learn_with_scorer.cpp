#include <algorithm>

#include "foretune/error.hpp"
#include "model/calibration.hpp"
#include "model/fit_decoder.hpp"
#include "model/fit_shortlists.hpp"
#include "model/initial_weights.hpp"
#include "model/learning.hpp"
#include "model/matrices.hpp"
#include "model/synthetic_problems.hpp"
#include "model/teachers.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/decoder.hpp"

namespace foretune {
namespace {

constexpr float guess_weight = 0.01F;
constexpr double teachers_part_of_time = 0.55;
// Of the teachers' steps. The decoder only has to bring the best candidate into its beam.
constexpr double scorer_steps_factor = 2;
constexpr double decoder_steps_factor = 0.3;
// Shortlists are left out if they cost more than this of the log share, on this many new problems.
constexpr double max_shortlists_loss = 0.002;
constexpr std::size_t trial_problems = 400;
constexpr std::size_t sampled_problems = 50;
constexpr std::size_t max_decoder_examples = 15'000;

// A sweep of a few contenders says nothing of the rest, so the earlier model's opinion of those stands, weakly.
void add_guesses(const Scoring& scoring, const Weights& inherited, Example& example) {
  const std::vector<Example::Result> measured = example.results;
  float offset = 0;
  for (const Example::Result& guess : scoring.rank(example.problem, example.device, {&inherited, 1}, measured)) {
    const auto result = std::ranges::find(measured, guess.configuration, &Example::Result::configuration);
    if (result == measured.end()) {
      example.results.push_back({guess.configuration, guess.log_share, 0, guess_weight});
    } else {
      offset += (result->log_share - guess.log_share) / static_cast<float>(measured.size());
    }
  }
  for (Example::Result& guess : std::span(example.results).subspan(measured.size())) guess.log_share += offset;
  std::ranges::stable_sort(example.results, std::greater<>(), &Example::Result::log_share);
}

// The part of a problem's candidates that was measured, on average.
double measured_part(const Scoring& scoring, const std::vector<Example>& examples) {
  std::size_t measured = 1;
  std::size_t valid = 1;
  for (std::size_t i = 0; i < examples.size(); i += examples.size() / sampled_problems + 1) {
    measured += examples[i].results.size();
    valid += scoring.valid_for(examples[i].problem, examples[i].device).positions.size();
  }
  return std::min(static_cast<double>(measured) / static_cast<double>(valid), 1.0);
}

// The first teacher sees every candidate, and the others only what is left after thinning.
std::vector<Example> labelled_by(std::span<const Weights> teachers, const Scoring& scoring,
                                 const std::vector<Example>& measured, const TrainSettings& settings) {
  const std::size_t count = settings.synthetic_count(measured.size(), measured_part(scoring, measured));
  const std::vector<SyntheticProblem> problems = synthetic_problems(scoring, measured, count, settings.seed);
  return gathered_in_parallel(problems.size(), [&](std::size_t i) -> std::optional<Example> {
    const auto& [problem, origin] = problems[i];
    const Scoring::Valid valid = scoring.valid_for(problem, origin->device, origin->results);
    if (valid.positions.empty()) return std::nullopt;
    const std::vector<std::uint32_t> kept =
        thinned(best_first(pooled_opinions(valid.inputs, teachers.first(1))), Random(settings.seed + i));
    ScorerInputs inputs;
    inputs.select(valid.inputs, kept);
    Example example{problem, origin->device, best_first(pooled_opinions(inputs, teachers))};
    for (Example::Result& result : example.results) result.configuration = valid.positions[kept[result.configuration]];
    return example;
  });
}

std::vector<ScorerExample> encoded(const Scoring& scoring, const std::vector<Example>& examples) {
  return gathered_in_parallel(examples.size(),
                              [&](std::size_t i) { return std::optional(scoring.encode(examples[i])); });
}

Shortlists shortlists_for(const Model& model, const std::vector<Example>& examples,
                          const std::vector<ScorerExample>& encoded_examples, std::size_t length) {
  std::vector<RankedProblem> problems;
  for (std::size_t i = 0; i < examples.size(); ++i)
    problems.push_back({encoded_examples[i].inputs.shared, examples[i].results});
  return fit_shortlists(problems, model.configurations.size(), length);
}

// How much more the scorer expects of the decoder's proposals than of the shortlists', on new problems.
double shortlists_loss(const Model& model, const Scoring& scoring, const std::vector<Example>& measured,
                       std::uint64_t seed) {
  if (model.shortlists.vertices.size() < 2) return 0;
  const std::shared_ptr<const Model> borrowed(std::shared_ptr<void>(), &model);
  std::vector<Decoder> decoders;
  for (const Device& device : model.devices) decoders.emplace_back(borrowed, device);
  const std::vector<SyntheticProblem> problems =
      synthetic_problems(scoring, measured, 2 * measured.size() + trial_problems, ~seed);
  std::vector<double> losses;
  for (std::size_t i = measured.size(); i < problems.size(); i += measured.size() / trial_problems + 1) {
    const auto& [problem, origin] = problems[i];
    const auto choice_with = [&, &asked = problem, device = origin->device](const PredictOptions& options) {
      const Configuration chosen = decoders[device].choose(asked, options).details().configuration;
      const std::vector<ListedConfiguration>& listed = scoring.on(device).listed;
      const auto match = std::ranges::lower_bound(listed, chosen, {}, &ListedConfiguration::configuration);
      return &*std::min(match, listed.end() - 1);
    };
    try {
      const std::array both = {choice_with({}), choice_with({.beam = model.search.beam})};
      const auto opinions = pooled_opinions(scoring.inputs(problem, origin->device, both), {&model.weights, 1});
      losses.push_back(opinions[1].log_share - opinions[0].log_share);
    } catch (const InputError&) {
      continue;  // nothing fits this problem
    }
  }
  return mean_of(losses);
}

void train_decoder(Weights& weights, const Scoring& scoring, const TrainingSet& training,
                   const std::vector<Example>& synthetic, const TrainSettings& settings, const FitProgress& progress) {
  const std::vector<DecoderExample> measured =
      encode_for_decoder(scoring, training.examples, training.configurations, settings.temperature);
  const std::vector<DecoderExample> labelled =
      encode_for_decoder(scoring, std::span(synthetic).first(std::min(synthetic.size(), max_decoder_examples)),
                         training.configurations, settings.temperature);
  std::vector<const DecoderExample*> examples = pointers_to(labelled);
  // Only measurements tell the decoder of candidates that are poor on the whole, and yet often win.
  while (!measured.empty() && 3 * examples.size() <= 4 * labelled.size())
    std::ranges::copy(pointers_to(measured), std::back_inserter(examples));
  if (!examples.empty()) fit_decoder(weights, scoring.model(), std::move(examples), settings, progress);
}

void calibrate(Model& model, const Model* earlier, const Teachers& teachers, const ScorerExamples& measured,
               const TrainSettings& settings) {
  double loss = mean_of(teachers.true_losses);
  if (teachers.true_losses.size() < min_losses) {
    if (earlier == nullptr || !earlier->weights.has_scorer()) return;
    // Its uncertainty shrinks as it learns a few problems by heart, and nothing shows that it may be surer than it was.
    loss = expected_loss(inherited_weights(model, *earlier, settings), measured, earlier->search.beam,
                         earlier->search.uncertainty_scale);
  }
  model.search.uncertainty_scale = uncertainty_scale_for(model.weights, measured, model.search.beam, loss);
}

}  // namespace

std::size_t learn_with_scorer(Model& model, const Model* earlier, TrainingSet training, const TrainSettings& settings,
                              const FitProgress& progress) {
  const Scoring scoring(model);
  if (earlier != nullptr && earlier->weights.has_scorer()) {
    const Weights inherited = inherited_weights(model, *earlier, settings);
    for (Example& example : training.examples) {
      if (!example.is_complete) add_guesses(scoring, inherited, example);
    }
  }
  const std::vector<ScorerExample> measured = encoded(scoring, training.examples);
  const Teachers teachers =
      train_teachers(model, earlier, pointers_to(measured), settings, part_of(progress, 0, teachers_part_of_time));
  const bool needs_synthetic = !teachers.one_is_enough || model.configurations.size() > settings.shortlist;
  std::vector<Example> synthetic;
  if (needs_synthetic) synthetic = labelled_by(teachers.weights, scoring, training.examples, settings);
  if (synthetic.empty()) synthetic = training.examples;
  const std::vector<ScorerExample> labelled = encoded(scoring, synthetic);

  const auto student = [&](double steps_factor) {
    return settings.for_student(static_cast<std::size_t>(std::ceil(steps_factor * mean_of(teachers.steps))),
                                teachers.learning_rate / 2);
  };
  // The two networks share no weights, but each reads a whole set, so each has its own.
  model.weights = teachers.weights.front();
  Weights proposer = model.weights;
  side_by_side(2, part_of(progress, teachers_part_of_time, 1), [&](std::size_t i, const FitProgress& report) {
    if (i == 1) {
      if (settings.shortlist > 0) model.shortlists = shortlists_for(model, synthetic, labelled, settings.shortlist);
      train_decoder(proposer, scoring, training, synthetic, student(decoder_steps_factor), report);
    } else if (!teachers.one_is_enough) {
      fit_scorer(model.weights, pointers_to(labelled), {}, student(scorer_steps_factor), report);
    }
  });
  const std::vector<Matrix*> trained = matrices_of(proposer, Part::decoder);
  const std::vector<Matrix*> shipped = matrices_of(model.weights, Part::decoder);
  for (std::size_t i = 0; i < trained.size(); ++i) *shipped[i] = std::move(*trained[i]);
  // Lists for a handful of problems would hide what the earlier model knew of all others.
  const bool are_narrow =
      earlier != nullptr && synthetic.size() < trial_problems && model.configurations.size() > settings.shortlist;
  if (are_narrow || shortlists_loss(model, scoring, training.examples, settings.seed) > max_shortlists_loss)
    model.shortlists = {};
  calibrate(model, earlier, teachers, pointers_to(measured), settings);
  return measured.size();
}

}  // namespace foretune
