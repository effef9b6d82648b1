#include "foretune/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/decoder.hpp"
#include "predictor/field_cache.hpp"
#include "predictor/problem_log.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_tried = 16'384;
constexpr int batch_samples = 8;
constexpr std::size_t prepared_beam = 32;

// Options join the cache key as fields whose names no spec can have.
void append_options(const PredictOptions& options, std::vector<Field>& key) {
  key.emplace_back("$workspace", options.max_workspace_bytes);
  key.emplace_back("$deterministic", options.deterministic);
  key.emplace_back("$top", options.top);
  key.emplace_back("$beam", options.beam);
  for (const NamedValue& pin : options.pinned) key.emplace_back(pin);
}

Record prepared_part(const Spec& spec, const Configuration& configuration) {
  Record part;
  for (std::size_t i = 0; i < spec.parameters.size() && spec.parameters[i].prepared; ++i) {
    part.push_back(
        {spec.parameters[i].name, spec.parameters[i].values[configuration[i] == absent ? 0 : configuration[i]]});
  }
  return part;
}

std::vector<Problem> spread_over_batches(const Spec& spec, const Record& fields, std::int64_t min_batch,
                                         std::int64_t max_batch) {
  const auto batch =
      std::find_if(spec.fields.begin(), spec.fields.end(), [](const ProblemField& field) { return field.batch; });
  if (batch == spec.fields.end()) throw InputError(concat(spec.name, " has no field that is marked as the batch"));
  if (min_batch < 1 || max_batch < min_batch)
    throw InputError(concat("the batches ", min_batch, " to ", max_batch, " are not a range"));
  std::vector<Problem> problems;
  Record record = fields;
  std::erase_if(record, [&](const NamedValue& field) { return field.name == batch->name; });
  record.push_back({batch->name, min_batch});
  const double ratio = static_cast<double>(max_batch) / static_cast<double>(min_batch);
  for (int i = 0; i < batch_samples; ++i) {
    const double size = static_cast<double>(min_batch) * std::pow(ratio, i / (batch_samples - 1.0));
    record.back().value = i + 1 == batch_samples ? max_batch : std::llround(size);
    problems.push_back(bind_problem(spec, record));
  }
  return problems;
}

}  // namespace

struct Predictor::State {
  explicit State(Decoder bound) : decoder(std::move(bound)) {}
  Decoder decoder;
  ProblemLog log;
  FieldCache<Choice> cache = {};
  mutable std::mutex mutex = {};
  mutable std::map<Problem, Configuration> tried = {};

  std::optional<Configuration> tried_winner(const Problem& problem) const {
    const std::lock_guard lock(mutex);
    const auto known = tried.find(problem);
    return known == tried.end() ? std::nullopt : std::optional(known->second);
  }

  Choice choose(std::span<const Field> fields, const PredictOptions& options) const {
    const Problem problem = bind_problem(*decoder.model().spec, fields);
    log.add(*decoder.model().spec, problem);
    const std::optional<Configuration> winner = tried_winner(problem);
    return decoder.choose(problem, options, nullptr, winner ? &*winner : nullptr);
  }
};

Predictor::Predictor(std::shared_ptr<const Model> model, const std::optional<Device>& device, bool starts_quickly) {
  Device target = device.value_or(model->devices.front());
  const Device& closest = model->devices[Device::closest(target, model->devices)];
  if (target.bandwidth_gb_per_s == 0 && target.same_hardware(closest))
    target.bandwidth_gb_per_s = closest.bandwidth_gb_per_s;
  state_ = std::make_shared<const State>(Decoder(std::move(model), std::move(target)));
  if (!starts_quickly) state_->decoder.space();
}

Predictor Predictor::load(const std::filesystem::path& model_file, const std::optional<Device>& device) {
  return {read_model(model_file), device};
}

Predictor Predictor::from_bytes(std::string_view model_bytes, const std::optional<Device>& device) {
  return {decode_model(model_bytes, "the embedded model"), device};
}

Choice Predictor::predict(std::span<const Field> problem) const {
  return state_->cache.get(problem, [&] { return state_->choose(problem, {}); });
}

Choice Predictor::predict(std::span<const Field> problem, const PredictOptions& options) const {
  thread_local std::vector<Field> key;
  key.assign(problem.begin(), problem.end());
  append_options(options, key);
  return state_->cache.get(key, [&] { return state_->choose(problem, options); });
}

Choice Predictor::predict(const Record& problem, const PredictOptions& options) const {
  return predict(std::vector<Field>(problem.begin(), problem.end()), options);
}

Choice Predictor::try_top(std::span<const Field> problem, const PredictOptions& options,
                          const std::function<double(const Choice&)>& time) const {
  Choice first = predict(problem, options);
  if (first.source() != Source::predicted) return first;
  const Problem bound = bind_problem(*model().spec, problem);
  PredictOptions one = options;
  one.top = 1;
  const Configuration* winner = &first.details().configuration;
  const auto usable = [](double took) { return took > 0 ? took : std::numeric_limits<double>::infinity(); };
  double best = usable(time(first));
  for (const Configuration& other : first.details().alternatives) {
    const double took = usable(time(state_->decoder.choose(bound, one, nullptr, &other)));
    if (took >= best) continue;
    best = took;
    winner = &other;
  }
  {
    const std::lock_guard lock(state_->mutex);
    if (state_->tried.size() >= max_tried) state_->tried.clear();
    state_->tried[bound] = *winner;
  }
  state_->cache.clear();
  return predict(problem, options);
}

Record Predictor::choose_prepared(const Record& problem, std::int64_t min_batch, std::int64_t max_batch) const {
  const Decoder& decoder = state_->decoder;
  const Spec& spec = *model().spec;
  const std::vector<Problem> problems = spread_over_batches(spec, problem, min_batch, max_batch);
  SearchSettings wide = model().search;
  wide.beam = prepared_beam;
  wide.margin = std::numeric_limits<float>::infinity();
  std::vector<Record> layouts;
  for (const Problem& each : problems) {
    for (const auto& scored : decoder.rank(each, {}, wide)) {
      Record layout = prepared_part(spec, scored.configuration);
      if (std::find(layouts.begin(), layouts.end(), layout) == layouts.end()) layouts.push_back(std::move(layout));
    }
  }

  // Scores are logarithms of the share of optimum, so their sum ranks by geometric mean. The decoder has no say: with
  // a layout pinned, its probabilities cannot be compared with another layout's.
  SearchSettings pinned_search = model().search;
  pinned_search.decoder_weight = 0;
  const Record* best = nullptr;
  double best_total = -std::numeric_limits<double>::infinity();
  for (const Record& layout : layouts) {
    double total = 0;
    for (const Problem& each : problems) {
      const auto ranked = decoder.rank(each, {.pinned = layout}, pinned_search);
      total += ranked.empty() ? -std::numeric_limits<double>::infinity() : ranked.front().score;
    }
    if (total <= best_total) continue;
    best = &layout;
    best_total = total;
  }
  if (best != nullptr) return *best;
  for (const Problem& each : problems) decoder.choose(each, {});  // throws the better message, if there is one
  throw InputError(
      concat("no one preparation of ", spec.name, " fits every batch from ", min_batch, " to ", max_batch));
}

const std::string& Predictor::kernel() const { return model().spec->name; }
const Device& Predictor::device() const { return state_->decoder.device(); }
const Device& Predictor::model_device() const { return state_->decoder.model_device(); }
const Model& Predictor::model() const { return state_->decoder.model(); }

}  // namespace foretune
