#include "datasets/rebinding.hpp"

#include <functional>
#include <map>

#include "foretune/error.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {

Rebinding::Rebinding(const Spec& then, const Spec& now, const Device& device, const std::map<Id, Record>& parameters)
    : change_(then, now, device) {
  for (const auto& [id, record] : parameters) {
    const auto old_form = change_.then().bind(record);
    const auto new_form = change_.now().bind(record);
    if (old_form && new_form) configurations_[id] = {*old_form, *new_form};
  }
}

bool Rebinding::set_problem(const Record& fields) {
  try {
    problem_ = change_.set_problem(fields);
    return change_.is_none() || change_.now().broken_rule(0) == nullptr;
  } catch (const InputError&) {
    return false;
  }
}

bool Rebinding::carries_over(Id configuration_id) {
  const auto forms = configurations_.find(configuration_id);
  return forms != configurations_.end() && change_.difference(forms->second.first, forms->second.second).empty();
}

bool Rebinding::covers_problem(std::size_t carried) {
  return change_.is_none() || change_.was_imported() || carried >= valid_configurations(change_.now()).size();
}

std::optional<bool> Rebinding::covers_imported_problem(std::size_t carried) {
  Evaluator& now = change_.now();
  const Spec& spec = now.spec();
  if (change_.is_none() || (spec.launches.empty() && spec.document.find("rules") == nullptr)) return std::nullopt;
  SearchBudget budget;
  std::size_t valid = 0;
  const std::function<bool(std::size_t)> has_more = [&](std::size_t level) {
    if (level == spec.parameters.size()) return ++valid > carried;
    return any_value(now, level, [&](std::uint16_t value) {
      budget.spend(spec);
      return try_parameter(now, level, value) == nullptr && has_more(level + 1);
    });
  };
  return !has_more(0);
}

std::uint32_t same_launch(const Spec& then, std::uint32_t launch, const Spec& now) {
  const auto matches = [&](std::uint32_t index) {
    return launch < then.launches.size() && now.launches[index].function == then.launches[launch].function;
  };
  if (launch < now.launches.size() && matches(launch)) return launch;
  std::uint32_t index = 0;
  while (index < now.launches.size() && !matches(index)) ++index;
  return index;
}

}  // namespace foretune
