#include "foretune/choice.hpp"

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

std::string_view to_string(Source source) {
  return source == Source::measured ? "measured" : source == Source::predicted ? "predicted" : "fallback";
}

Choice::Choice(std::shared_ptr<const Details> details) : details_(std::move(details)) {
  if (const Launch* launch = main_launch(*details_->spec, details_->launches)) {
    grid = launch->grid;
    block = launch->block;
    shared_bytes = launch->shared_bytes;
  }
}

const Choice::Details& Choice::details() const {
  if (!details_) throw Error("the choice is empty; it must come from predict()");
  return *details_;
}

const Value& Choice::value(std::string_view parameter) const {
  const auto& parameters = details().spec->parameters;
  const auto index = index_named(parameters, parameter);
  if (!index) throw InputError(unknown_name("parameter", parameter, names_of(parameters)));
  const std::uint16_t position = details_->configuration[*index];
  if (position == absent) throw InputError(concat(parameter, " does not apply to ", describe(configuration())));
  return parameters[*index].values[position];
}

bool Choice::has(std::string_view parameter) const {
  const auto index = index_named(details().spec->parameters, parameter);
  return index && details_->configuration[*index] != absent;
}

Record Choice::configuration() const { return to_record(*details().spec, details().configuration); }

std::vector<Record> Choice::alternatives() const {
  std::vector<Record> records;
  for (const Configuration& configuration : details().alternatives)
    records.push_back(to_record(*details_->spec, configuration));
  return records;
}

const std::vector<Launch>& Choice::launches() const { return details().launches; }
std::int64_t Choice::workspace_bytes() const { return details().workspace_bytes; }
Source Choice::source() const { return details().source; }
std::optional<double> Choice::expected_share() const { return details().expected_share; }
bool Choice::outside_training_range() const { return details().outside_training_range; }

}  // namespace foretune
