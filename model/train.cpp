#include "model/train.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "foretune/error.hpp"
#include "model/fit_encoding.hpp"
#include "model/fit_vendor.hpp"
#include "model/learning.hpp"
#include "model/resources.hpp"
#include "model/torch/torch_network.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/decoder.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/staleness.hpp"

namespace foretune {
namespace {

constexpr std::size_t example_problems = 12;

// A configuration that failed anywhere is never predicted. One that only test problems verified may be: that tells
// nothing of their times.
std::vector<bool> usable_configurations(const Table& table, const Covering* covering) {
  std::vector<bool> usable(table.configurations.size(), !table.has_timings());
  for (const Sweep& sweep : table.sweeps) {
    for (const Timing& timing : sweep.timings)
      usable[timing.configuration] =
          !table.condemned[timing.configuration] && (covering == nullptr || covering->allowed[timing.configuration]);
  }
  return usable;
}

TrainingSet training_set_of(const Table& table, const std::vector<std::size_t>& chosen,
                            const std::vector<bool>& usable) {
  TrainingSet training{table.configurations, {}};
  for (const std::size_t index : chosen) {
    const Sweep& sweep = table.sweeps[index];
    Example example{sweep.problem, sweep.device, {}, sweep.is_complete};
    std::vector<Timing> timings = sweep.timings.empty() ? std::vector<Timing>{{sweep.winner, 1}} : sweep.timings;
    std::erase_if(timings, [&](const Timing& timing) { return !usable[timing.configuration]; });
    std::stable_sort(timings.begin(), timings.end(),
                     [](const Timing& a, const Timing& b) { return a.time_us < b.time_us; });
    for (const Timing& timing : timings)
      example.results.push_back({timing.configuration, std::log(timings.front().time_us) - std::log(timing.time_us)});
    if (!example.results.empty()) training.examples.push_back(std::move(example));
  }
  return training;
}

void list_configurations(const Table& table, const std::vector<bool>& usable, Model& model) {
  for (std::size_t i = 0; table.has_timings() && i < usable.size(); ++i) {
    if (!usable[i]) continue;
    model.configurations.push_back(table.configurations[i]);
    for (const auto& [architecture, by_position] : table.resources)
      model.resources[architecture].push_back(by_position[i]);
  }
  Evaluator evaluator(*table.spec, table.devices.front());
  const auto fallback = default_configuration(evaluator);
  const auto position = fallback ? table.find(*fallback) : std::nullopt;
  model.default_is_sound = !position || !table.condemned[*position];
}

void add_example(const Problem& problem, Model& model) {
  if (std::ranges::find(model.examples, problem) == model.examples.end()) model.examples.push_back(problem);
}

// A spread of the problems, and enough others that every configuration of a complete sweep has run on one.
void choose_examples(const TrainingSet& training, Model& model) {
  const bool is_launched = !model.configurations.empty() && !model.spec->launches.empty();
  std::vector<bool> has_run(training.configurations.size(), !is_launched);
  const auto is_new = [&](const Example::Result& result) { return !has_run[result.configuration]; };
  const auto add = [&](const Example& example) {
    add_example(example.problem, model);
    for (const Example::Result& result : example.results) has_run[result.configuration] = true;
  };
  const std::size_t stride = training.examples.size() / example_problems + 1;
  for (std::size_t i = 0; i < training.examples.size(); i += stride) add(training.examples[i]);
  for (const Example& example : training.examples) {
    if (example.is_complete && std::ranges::any_of(example.results, is_new)) add(example);
  }
}

// What passed verification for the earlier model may still be emitted, unless it has failed since.
void inherit_configurations(const Table& table, const Model& earlier, Model& model) {
  if (!table.has_timings() || model.spec->launches.empty() || earlier.spec->name != model.spec->name ||
      why_stale(earlier, *model.spec))
    return;
  for (const Problem& problem : earlier.examples)
    add_example(bind_problem(*model.spec, to_record(*earlier.spec, problem)), model);
  Evaluator evaluator(*model.spec, model.devices.front());
  std::map<Configuration, std::map<std::int64_t, std::vector<Resources>>> all;
  std::set<std::int64_t> architectures;
  for (const Model* source : {&earlier, &std::as_const(model)}) {
    for (std::size_t i = 0; i < source->configurations.size(); ++i) {
      const auto configuration = evaluator.bind(to_record(*source->spec, source->configurations[i]));
      if (!configuration) continue;
      const auto position = table.find(*configuration);
      if (position && table.condemned[*position]) continue;
      auto& used = all[*configuration];
      for (const auto& [architecture, by_position] : source->resources) {
        architectures.insert(architecture);
        if (!by_position[i].empty()) used[architecture] = by_position[i];
      }
    }
  }
  model.configurations.clear();
  model.resources.clear();
  for (auto& [configuration, used] : all) {
    model.configurations.push_back(configuration);
    for (const std::int64_t architecture : architectures) model.resources[architecture].push_back(used[architecture]);
  }
}

void record_examples(const TrainingSet& training, Model& model) {
  const Spec& spec = *model.spec;
  const bool has_hidden =
      std::any_of(spec.fields.begin(), spec.fields.end(), [](const auto& field) { return field.hidden; });
  model.winners.resize(model.devices.size());
  std::set<std::uint64_t> groups(model.trained_groups.begin(), model.trained_groups.end());
  for (const Example& example : training.examples) {
    groups.insert(group_hash(spec, example.problem, model.devices[example.device].name));
    // A winner that depends on what a caller cannot know is no answer to a caller.
    if (example.is_complete && !has_hidden) {
      model.winners[example.device][problem_hash(spec, example.problem)] =
          training.configurations[example.results.front().configuration];
    }
  }
  model.trained_groups.assign(groups.begin(), groups.end());
}

// The networks smooth over what a search has found. Their own choice stands only where it was not measured.
void record_leaders(const TrainingSet& training, const std::shared_ptr<Model>& model) {
  model->leaders.resize(model->devices.size());
  if (std::ranges::any_of(model->spec->fields, &ProblemField::hidden)) return;
  std::vector<Decoder> decoders;
  for (const Device& device : model->devices) decoders.emplace_back(model, device);
  for (const Example& example : training.examples) {
    if (example.is_complete || example.results.size() < 2) continue;
    try {
      const Configuration chosen = decoders[example.device].choose(example.problem, {}).details().configuration;
      const auto is_beaten = [&](const Example::Result& result) {
        return result.log_share < 0 && training.configurations[result.configuration] == chosen;
      };
      if (std::ranges::any_of(example.results, is_beaten)) {
        model->leaders[example.device][problem_hash(*model->spec, example.problem)] =
            training.configurations[example.results.front().configuration];
      }
    } catch (const InputError&) {
      continue;  // its measurements break a rule
    }
  }
}

Document provenance_of(const Table& table, std::size_t problems, const TrainSettings& settings) {
  Document::Array sources;
  for (const Series& series : table.series) {
    sources.push_back(Document::table({{"device", series.device.name},
                                       {"source_hash", series.source_hash},
                                       {"cache", series.cache},
                                       {"timer", series.timer}}));
  }
  Document::Array toolchains;
  for (const Toolchain& used : table.toolchains)
    toolchains.push_back(Document::table({{"compiler", used.compiler}, {"driver", used.driver}}));
  return Document::table(
      {{"problems", problems}, {"series", sources}, {"toolchains", toolchains}, {"settings", settings.to_document()}});
}

}  // namespace

std::shared_ptr<Model> train(const Table& table, const std::vector<std::size_t>& chosen, TrainSettings settings,
                             const Model* earlier, const Covering* covering, const FitProgress& progress) {
  if (settings.on_gpu) require_torch_on_gpu();
  const std::vector<bool> usable = usable_configurations(table, covering);
  TrainingSet training = training_set_of(table, chosen, usable);
  if (training.examples.empty())
    throw InputError(concat("every configuration of ", table.spec->name, " that has a time failed on another problem"));

  auto model = std::make_shared<Model>();
  model->spec = table.spec;
  model->devices = table.devices;
  model->search = {settings.beam, static_cast<float>(settings.margin), static_cast<float>(settings.decoder_weight),
                   table.has_timings() && settings.scorer_width > 0};
  if (covering != nullptr) model->search.reachable_share = static_cast<float>(covering->share);
  // What an earlier model saw on these devices is not new to this one.
  if (earlier != nullptr && earlier->devices == table.devices) model->trained_groups = earlier->trained_groups;
  list_configurations(table, usable, *model);
  choose_examples(training, *model);
  if (earlier != nullptr && covering == nullptr) inherit_configurations(table, *earlier, *model);
  if (table.has_timings()) {
    training.renumber(model->configurations);
    reconcile_resources(training.examples, *model);
  }
  record_examples(training, *model);
  model->encoding = fit_encoding(*model, training, settings, earlier != nullptr ? &earlier->encoding : nullptr);

  settings.fit_to_table(training.examples.size(), model->search.use_scorer, earlier != nullptr);
  const std::size_t learnt = model->search.use_scorer
                                 ? learn_with_scorer(*model, earlier, training, settings, progress)
                                 : learn_without_scorer(*model, earlier, training, settings, progress);
  if (learnt == 0)
    throw InputError(concat("no measured configuration of ", table.spec->name, " obeys the spec's rules"));
  record_leaders(training, model);
  model->vendor = fit_vendor(*model, table, chosen);
  model->provenance = provenance_of(table, learnt, settings);
  return model;
}

}  // namespace foretune
