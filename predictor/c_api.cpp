#include "predictor/c_api.hpp"

#include <algorithm>
#include <cstring>
#include <list>

#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {
namespace {

thread_local std::string last_error;

template <typename T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) throw InputError(concat(what, " is null"));
  return pointer;
}

std::vector<Field> fields_of(const foretune_record& record) {
  std::vector<Field> fields;
  fields.reserve(record.count);
  for (std::size_t i = 0; i < record.count; ++i) {
    const foretune_value& value = required(record.values, "a list of values")[i];
    const std::string_view name = required(value.name, "a name");
    switch (value.kind) {
      case FORETUNE_INTEGER: fields.emplace_back(name, value.integer); break;
      case FORETUNE_REAL: fields.emplace_back(name, value.real); break;
      case FORETUNE_WORD: fields.emplace_back(name, std::string_view(required(value.word, "a word"))); break;
      default: throw InputError(concat("the kind of ", quote(name), " is not one of foretune_kind"));
    }
  }
  return fields;
}

PredictOptions options_of(const foretune_options& given) {
  if (given.size == 0) throw InputError("the options' size is 0; set it to sizeof(foretune_options)");
  foretune_options own{};
  std::memcpy(&own, &given, std::min(given.size, sizeof own));
  PredictOptions options{.deterministic = own.deterministic != 0, .top = std::max<std::size_t>(own.top, 1)};
  if (own.limits_workspace != 0) options.max_workspace_bytes = own.max_workspace_bytes;
  for (const Field& pin : fields_of(own.pinned)) options.pinned.push_back({std::string(pin.name()), pin.value()});
  return options;
}

// Names and words point into the spec, which the choice keeps alive.
class OwnedChoice : public foretune_choice {
 public:
  explicit OwnedChoice(Choice choice) : foretune_choice{}, choice_(std::move(choice)) {
    const Choice::Details& details = choice_.details();
    configuration = record_of(details.configuration);
    for (const Configuration& other : details.alternatives) alternatives_.push_back(record_of(other));
    for (const auto& [index, grid, block, cluster, shared_bytes] : details.launches)
      launches_.push_back(
          {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, {cluster.x, cluster.y, cluster.z}, shared_bytes});
    if (const Launch* main = main_launch(*details.spec, details.launches))
      launch = &launches_[main - details.launches.data()];
    launches = launches_.data();
    launch_count = launches_.size();
    alternatives = alternatives_.data();
    alternative_count = alternatives_.size();
    workspace_bytes = details.workspace_bytes;
    source = to_string(details.source).data();
    expected_share = details.expected_share.value_or(0);
    outside_training_range = details.outside_training_range ? 1 : 0;
  }

 private:
  foretune_record record_of(const Configuration& positions) {
    std::vector<foretune_value>& values = records_.emplace_back();
    for (std::size_t i = 0; i < positions.size(); ++i) {
      if (positions[i] == absent) continue;
      const Parameter& parameter = choice_.details().spec->parameters[i];
      const Value& value = parameter.values[positions[i]];
      const bool is_word = value.kind() == Kind::word;
      values.push_back({parameter.name.c_str(), static_cast<foretune_kind>(value.kind()),
                        value.kind() == Kind::integer ? value.integer() : 0, is_word ? 0 : value.real(),
                        is_word ? value.word().c_str() : nullptr});
    }
    return {values.data(), values.size()};
  }

  Choice choice_;
  std::list<std::vector<foretune_value>> records_;
  std::vector<foretune_record> alternatives_;
  std::vector<foretune_launch> launches_;
};

std::optional<Device> device_named(const char* name) {
  return name != nullptr ? std::optional(Device::named(name)) : std::nullopt;
}

}  // namespace

foretune_status status_of(const std::function<void()>& work) noexcept {
  try {
    work();
    return FORETUNE_OK;
  } catch (const std::exception& error) {
    last_error = error.what();
    return dynamic_cast<const InputError*>(&error) != nullptr ? FORETUNE_BAD_INPUT : FORETUNE_FAILED;
  }
}

extern "C" {

const char* foretune_last_error() { return last_error.c_str(); }

foretune_status foretune_load(const char* model_file, const char* device, foretune_predictor** predictor) {
  return status_of([&] {
    *required(predictor, "the predictor's place") = nullptr;
    *predictor =
        new foretune_predictor{Predictor::load(required(model_file, "the model's file"), device_named(device))};
  });
}

foretune_status foretune_load_bytes(const void* model, size_t bytes, const char* device,
                                    foretune_predictor** predictor) {
  return status_of([&] {
    *required(predictor, "the predictor's place") = nullptr;
    *predictor = new foretune_predictor{
        Predictor::from_bytes({static_cast<const char*>(required(model, "the model")), bytes}, device_named(device))};
  });
}

void foretune_free_predictor(foretune_predictor* predictor) { delete predictor; }

const char* foretune_kernel(const foretune_predictor* predictor) { return predictor->predictor.kernel().c_str(); }
const char* foretune_device(const foretune_predictor* predictor) { return predictor->predictor.device().name.c_str(); }
const char* foretune_model_device(const foretune_predictor* predictor) {
  return predictor->predictor.model_device().name.c_str();
}

foretune_status foretune_predict(const foretune_predictor* predictor, const foretune_value* fields, size_t count,
                                 const foretune_options* options, const foretune_choice** choice) {
  return status_of([&] {
    *required(choice, "the choice's place") = nullptr;
    const Predictor& own = required(predictor, "the predictor")->predictor;
    const std::vector<Field> problem = fields_of({fields, count});
    *choice = new OwnedChoice(options != nullptr ? own.predict(problem, options_of(*options)) : own.predict(problem));
  });
}

const foretune_value* foretune_parameter(const foretune_choice* choice, const char* name) {
  const std::span values(choice->configuration.values, choice->configuration.count);
  const auto index = index_named(values, name);
  return index ? &values[*index] : nullptr;
}

void foretune_free_choice(const foretune_choice* choice) { delete static_cast<const OwnedChoice*>(choice); }
}

}  // namespace foretune
