#include "datasets/rebinding.hpp"

#include "foretune/error.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/spec/launch_digest.hpp"

namespace foretune {

namespace {

std::string without_features(const Spec& spec) {
  Document document = spec.document;
  document.set("features", {});
  return document.encode();
}

}  // namespace

Rebinding::Rebinding(const Spec& then, const Spec& now, const Device& device, const std::map<Id, Record>& parameters)
    : then_(then, device), now_(now, device), same_(without_features(then) == without_features(now)) {
  for (const auto& [id, record] : parameters) {
    const auto old_form = then_.bind(record);
    const auto new_form = now_.bind(record);
    if (old_form && new_form) configurations_[id] = {*old_form, *new_form};
  }
}

bool Rebinding::set_problem(const Record& fields) {
  try {
    problem_ = bind_problem(now_.spec(), fields);
    if (same_) return true;
    now_.set_problem(problem_);
    then_.set_problem(bind_problem(then_.spec(), fields));
    return now_.broken_rule(0) == nullptr;
  } catch (const InputError&) {
    return false;
  }
}

bool Rebinding::carries_over(Id configuration_id) {
  const auto forms = configurations_.find(configuration_id);
  if (forms == configurations_.end() || same_) return forms != configurations_.end();
  now_.set_configuration(forms->second.second);
  if (now_.broken_rule() != nullptr) return false;
  if (then_.spec().launches.empty()) return true;  // imported: a spec may say more than the table did
  then_.set_configuration(forms->second.first);
  return launch_digest(then_) == launch_digest(now_);
}

bool Rebinding::covers_problem(std::size_t carried) {
  return same_ || then_.spec().launches.empty() || carried >= valid_configurations(now_).size();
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
