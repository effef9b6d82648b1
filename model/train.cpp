#include "model/train.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "foretune/error.hpp"
#include "model/fit_encoding.hpp"
#include "model/initial_weights.hpp"
#include "model/scoring.hpp"
#include "model/teaching.hpp"
#include "predictor/base/text.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/staleness.hpp"

namespace foretune {
namespace {

constexpr std::size_t example_problems = 12;
constexpr float guess_weight = 0.01F;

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

Curriculum curriculum_of(const Table& table, const std::vector<std::size_t>& chosen, const std::vector<bool>& usable) {
  Curriculum curriculum{table.configurations, {}};
  for (const std::size_t index : chosen) {
    const Sweep& sweep = table.sweeps[index];
    Lesson lesson{sweep.problem, sweep.device, {}, sweep.is_complete};
    std::vector<Timing> timings = sweep.timings.empty() ? std::vector<Timing>{{sweep.winner, 1}} : sweep.timings;
    std::erase_if(timings, [&](const Timing& timing) { return !usable[timing.configuration]; });
    std::stable_sort(timings.begin(), timings.end(),
                     [](const Timing& a, const Timing& b) { return a.time_us < b.time_us; });
    for (const Timing& timing : timings)
      lesson.results.push_back({timing.configuration, std::log(timings.front().time_us) - std::log(timing.time_us)});
    if (!lesson.results.empty()) curriculum.lessons.push_back(std::move(lesson));
  }
  return curriculum;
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
void choose_examples(const Curriculum& curriculum, Model& model) {
  const bool is_launched = !model.configurations.empty() && !model.spec->launches.empty();
  std::vector<bool> has_run(curriculum.configurations.size(), !is_launched);
  const auto is_new = [&](const Lesson::Result& result) { return !has_run[result.configuration]; };
  const auto add = [&](const Lesson& lesson) {
    add_example(lesson.problem, model);
    for (const Lesson::Result& result : lesson.results) has_run[result.configuration] = true;
  };
  const std::size_t stride = curriculum.lessons.size() / example_problems + 1;
  for (std::size_t i = 0; i < curriculum.lessons.size(); i += stride) add(curriculum.lessons[i]);
  for (const Lesson& lesson : curriculum.lessons) {
    if (lesson.is_complete && std::ranges::any_of(lesson.results, is_new)) add(lesson);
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

// A sweep of a few contenders says nothing of the rest, so the earlier model's opinion of those stands, weakly.
void add_guesses(const Model& model, const Weights& inherited, Curriculum& curriculum) {
  std::vector<std::uint32_t> positions;
  std::map<Configuration, std::uint32_t> known;
  for (const Configuration& configuration : curriculum.configurations) known.emplace(configuration, known.size());
  for (const Configuration& configuration : model.configurations) {
    const auto [entry, is_new] = known.emplace(configuration, known.size());
    if (is_new) curriculum.configurations.push_back(configuration);
    positions.push_back(entry->second);
  }
  std::map<std::size_t, Scoring> scorings;
  for (Lesson& lesson : curriculum.lessons) {
    if (lesson.is_complete) continue;
    const auto guesses =
        scorings.try_emplace(lesson.device, model, lesson.device).first->second.rank(lesson.problem, {&inherited, 1});
    const std::vector<Lesson::Result> measured = lesson.results;
    float offset = 0;
    for (const Lesson::Result& guess : guesses) {
      const auto result = std::ranges::find(measured, positions[guess.configuration], &Lesson::Result::configuration);
      if (result == measured.end()) {
        lesson.results.push_back({positions[guess.configuration], guess.log_share, 0, guess_weight});
      } else {
        offset += (result->log_share - guess.log_share) / static_cast<float>(measured.size());
      }
    }
    for (Lesson::Result& guess : std::span(lesson.results).subspan(measured.size())) guess.log_share += offset;
    std::ranges::stable_sort(lesson.results, std::greater<>(), &Lesson::Result::log_share);
  }
}

void record_lessons(const Curriculum& curriculum, Model& model) {
  const Spec& spec = *model.spec;
  const bool has_hidden =
      std::any_of(spec.fields.begin(), spec.fields.end(), [](const auto& field) { return field.hidden; });
  model.winners.resize(model.devices.size());
  std::set<std::uint64_t> groups(model.trained_groups.begin(), model.trained_groups.end());
  for (const Lesson& lesson : curriculum.lessons) {
    groups.insert(group_hash(spec, lesson.problem, model.devices[lesson.device].name));
    // A winner that depends on what a caller cannot know is no answer to a caller.
    if (lesson.is_complete && !has_hidden) {
      model.winners[lesson.device][problem_hash(spec, lesson.problem)] =
          curriculum.configurations[lesson.results.front().configuration];
    }
  }
  model.trained_groups.assign(groups.begin(), groups.end());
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

// Small tables are gone through more often, and large ones in larger batches.
void fit_to_size(std::size_t examples, bool has_timings, bool goes_on, TrainSettings& settings) {
  settings.keeps_to_start = goes_on;
  const double root = std::sqrt(static_cast<double>(examples));
  if (settings.batch == 0) settings.batch = static_cast<std::size_t>(std::clamp(root, 16.0, 128.0));
  // Winners alone are soon learnt by heart.
  const double steps_per_root = !has_timings ? 30 : goes_on ? 60 : 200;
  if (settings.steps == 0)
    settings.steps = static_cast<std::size_t>(std::clamp(steps_per_root * root, 500.0, 10'000.0));
}

}  // namespace

std::shared_ptr<Model> train(const Table& table, const std::vector<std::size_t>& chosen, TrainSettings settings,
                             const Model* earlier, const Covering* covering, const FitProgress& progress) {
  const std::vector<bool> usable = usable_configurations(table, covering);
  Curriculum curriculum = curriculum_of(table, chosen, usable);
  if (curriculum.lessons.empty())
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
  choose_examples(curriculum, *model);
  if (earlier != nullptr && covering == nullptr) inherit_configurations(table, *earlier, *model);
  record_lessons(curriculum, *model);
  model->encoding = fit_encoding(*model, curriculum, settings, earlier != nullptr ? &earlier->encoding : nullptr);

  if (earlier != nullptr && earlier->weights.has_scorer() && model->search.use_scorer)
    add_guesses(*model, inherited_weights(*model, *earlier, settings), curriculum);
  const std::vector<Example> examples = make_examples(*model, curriculum, settings);
  if (examples.empty())
    throw InputError(concat("no measured configuration of ", table.spec->name, " obeys the spec's rules"));
  fit_to_size(examples.size(), table.has_timings(), earlier != nullptr, settings);
  model->provenance = provenance_of(table, examples.size(), settings);
  teach(*model, earlier, curriculum, examples, settings, progress);
  return model;
}

}  // namespace foretune
