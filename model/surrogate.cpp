#include "model/surrogate.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "model/fit_encoding.hpp"
#include "model/initial_weights.hpp"
#include "model/teachers.hpp"

namespace foretune {
namespace {

using KnownResources = std::map<Configuration, std::vector<Resources>>;

KnownResources resources_in(const Model* earlier, const Spec& spec, const Device& device) {
  KnownResources known;
  if (earlier == nullptr || earlier->spec->launches.size() != spec.launches.size()) return known;
  Evaluator evaluator(spec, device);
  for (ListedConfiguration& listed : earlier->listed_for(device)) {
    if (const auto configuration = evaluator.bind(to_record(*earlier->spec, listed.configuration)))
      known[*configuration] = std::move(listed.resources);
  }
  return known;
}

std::vector<Resources> resources_of(const Configuration& configuration, const KnownResources& known) {
  const auto match = known.find(configuration);
  return match == known.end() ? std::vector<Resources>() : match->second;
}

std::unique_ptr<const Model> model_for(std::shared_ptr<const Spec> spec, const Device& device, TrainingSet& measured,
                                       const TrainSettings& settings, const Model* earlier,
                                       const KnownResources& known) {
  std::erase_if(measured.examples, [](const Example& example) { return example.results.empty(); });
  if (measured.examples.empty()) throw InputError("there is no measurement to learn from");
  auto model = std::make_unique<Model>();
  model->spec = std::move(spec);
  model->devices = {device};
  model->configurations = measured.configurations;
  std::ranges::sort(model->configurations);
  measured.renumber(model->configurations);
  for (const Configuration& configuration : model->configurations)
    model->resources[device.architecture].push_back(resources_of(configuration, known));
  model->encoding = fit_encoding(*model, measured, settings, earlier != nullptr ? &earlier->encoding : nullptr);
  return model;
}

}  // namespace

TrainSettings Surrogate::quick_settings() {
  return {.scorer_width = 32, .scorer_layers = 1, .steps = 200, .teachers = 4};
}

Surrogate::Surrogate(std::shared_ptr<const Spec> spec, const Device& device, TrainingSet measured,
                     TrainSettings settings, const Model* earlier)
    : resources_(resources_in(earlier, *spec, device)),
      model_(model_for(std::move(spec), device, measured, settings, earlier, resources_)),
      scoring_(*model_) {
  settings.fit_to_table(measured.examples.size(), true, earlier != nullptr);
  const auto has_comparison = [](const Example& example) { return example.results.size() > 1; };
  if (earlier != nullptr && std::ranges::none_of(measured.examples, has_comparison)) {
    scorers_ = {inherited_weights(*model_, *earlier, settings)};
    return;
  }
  std::vector<ScorerExample> encoded;
  for (const Example& example : measured.examples) encoded.push_back(scoring_.encode(example));
  scorers_ = train_teachers(*model_, earlier, pointers_to(encoded), settings, [](double, double) {}).weights;
}

std::vector<Example::Result> Surrogate::score(const Problem& problem, std::span<const Configuration> candidates) const {
  std::vector<ListedConfiguration> listed;
  for (const Configuration& configuration : candidates)
    listed.push_back({configuration, resources_of(configuration, resources_)});
  return pooled_opinions(scoring_.inputs(problem, 0, pointers_to(listed)), scorers_);
}

}  // namespace foretune
