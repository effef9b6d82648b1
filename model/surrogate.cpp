#include "model/surrogate.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "model/fit_encoding.hpp"
#include "model/teachers.hpp"

namespace foretune {
namespace {

std::unique_ptr<const Model> model_for(std::shared_ptr<const Spec> spec, const Device& device, TrainingSet& measured,
                                       const TrainSettings& settings) {
  std::erase_if(measured.examples, [](const Example& example) { return example.results.empty(); });
  if (measured.examples.empty()) throw InputError("there is no measurement to learn from");
  auto model = std::make_unique<Model>();
  model->spec = std::move(spec);
  model->devices = {device};
  model->configurations = measured.configurations;
  std::ranges::sort(model->configurations);
  measured.renumber(model->configurations);
  model->encoding = fit_encoding(*model, measured, settings, nullptr);
  return model;
}

}  // namespace

TrainSettings Surrogate::quick_settings() {
  return {.scorer_width = 32, .scorer_layers = 1, .steps = 200, .teachers = 4};
}

Surrogate::Surrogate(std::shared_ptr<const Spec> spec, const Device& device, TrainingSet measured,
                     TrainSettings settings)
    : model_(model_for(std::move(spec), device, measured, settings)), scoring_(*model_) {
  settings.fit_to_table(measured.examples.size(), true, false);
  std::vector<ScorerExample> encoded;
  for (const Example& example : measured.examples) encoded.push_back(scoring_.encode(example));
  scorers_ = train_teachers(*model_, nullptr, pointers_to(encoded), settings, [](double, double) {}).weights;
}

std::vector<Example::Result> Surrogate::score(const Problem& problem, std::span<const Configuration> candidates) const {
  std::vector<ListedConfiguration> listed;
  for (const Configuration& configuration : candidates) listed.push_back({configuration, {}});
  return pooled_opinions(scoring_.inputs(problem, 0, pointers_to(listed)), scorers_);
}

}  // namespace foretune
