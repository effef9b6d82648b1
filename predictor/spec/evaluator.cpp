#include "predictor/spec/evaluator.hpp"

#include "foretune/error.hpp"
#include "predictor/base/device_properties.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

Evaluator::Evaluator(const Spec& spec, const Device& device) : spec_(&spec), slots_(spec.initial_slots) {
  for (std::size_t i = 0; i < device_properties.size(); ++i)
    slots_[spec.device[i]] = device.*device_properties[i].member;
  run(spec.code[0], slots());
}

void Evaluator::set_problem(const Problem& problem) {
  for (std::size_t i = 0; i < spec_->fields.size(); ++i)
    slots_[spec_->fields[i].node] = spec_->program.encode(problem.values[i]);
  run(spec_->code[0], slots());
}

void Evaluator::set_limits(std::int64_t max_workspace_bytes, bool deterministic) {
  slots_[spec_->max_workspace_bytes] = std::max<Slot>(max_workspace_bytes, -1);
  slots_[spec_->needs_determinism] = deterministic ? 1 : 0;
}

void Evaluator::set_value(std::size_t index, std::uint16_t value) {
  const Parameter& parameter = spec_->parameters[index];
  slots_[parameter.node] = parameter.slots[value == absent ? 0 : value];
}

void Evaluator::set_resources(std::span<const Resources> resources) {
  for (const LaunchSpec& launch : spec_->launches)
    slots_[launch.geometry.registers] = slots_[launch.geometry.static_shared_bytes] = 0;
  for (const Resources& used : resources) {
    const Geometry& geometry = spec_->launches[used.launch].geometry;
    slots_[geometry.registers] = used.registers;
    slots_[geometry.static_shared_bytes] = used.static_shared_bytes;
  }
}

void Evaluator::set_parameter(std::size_t index, std::uint16_t value) {
  set_value(index, value);
  run(spec_->code[index + 1], slots());
  if (index + 1 < spec_->parameters.size()) return;
  set_resources({});
  run(spec_->code.back(), slots());
}

void Evaluator::set_configuration(const Configuration& configuration, std::span<const Resources> resources) {
  if (configuration.size() < spec_->parameters.size()) {
    for (std::size_t i = 0; i < configuration.size(); ++i) set_parameter(i, configuration[i]);
    return;
  }
  set_configuration(configuration, resources, spec_->configuration_code);
}

void Evaluator::set_configuration(const Configuration& configuration, std::span<const Resources> resources,
                                  std::span<const Instruction> code) {
  for (std::size_t i = 0; i < configuration.size(); ++i) set_value(i, configuration[i]);
  set_resources(resources);
  run(code, slots());
}

bool Evaluator::applies(std::size_t index) const { return checked(spec_->parameters[index].when) != 0; }

std::optional<Configuration> Evaluator::bind(const Record& values, bool fill_in) {
  Configuration configuration;
  std::size_t used = 0;
  for (std::size_t i = 0; i < spec_->parameters.size(); ++i) {
    const auto given = index_named(values, spec_->parameters[i].name);
    std::optional<std::uint16_t> value = absent;
    if (applies(i)) {
      if (!given && !fill_in) return std::nullopt;
      value = given ? find_value(spec_->parameters[i], values[*given].value) : std::uint16_t{0};
      used += given ? 1 : 0;
    }
    if (!value) return std::nullopt;
    configuration.push_back(*value);
    set_parameter(i, *value);
  }
  if (used != values.size() && !fill_in) return std::nullopt;
  return configuration;
}

bool Evaluator::holds(const Rule& rule) const {
  if (slots_[rule.holds] != poison) return slots_[rule.holds] != 0;
  throw InputError(
      concat(spec_->name, ": ", spec_->program.cause(rule.holds, slots()), " in the rule \"", rule.name, '"'));
}

const Rule* Evaluator::broken_rule(std::size_t level) const {
  // A rule that fails decides, so that one rule can guard another against dividing by zero.
  const Rule* poisoned = nullptr;
  for (const std::size_t index : spec_->rules_at_level[level]) {
    const Rule& rule = spec_->rules[index];
    if (!counts(rule)) continue;
    if (slots_[rule.holds] == 0) return &rule;
    if (slots_[rule.holds] == poison && poisoned == nullptr) poisoned = &rule;
  }
  if (poisoned != nullptr) holds(*poisoned);
  return nullptr;
}

const Rule* Evaluator::broken_rule() const {
  for (std::size_t level = 0; level < spec_->rules_at_level.size(); ++level) {
    if (const Rule* rule = broken_rule(level)) return rule;
  }
  return nullptr;
}

std::string Evaluator::explain(const Rule& rule) const {
  if (rule.unit.empty()) return concat("breaks the rule \"", rule.name, '"');
  return concat("needs ", with_commas(slots_[rule.needed]), ' ', rule.unit,
                rule.origin == Rule::Origin::caller ? "; the caller allows " : "; the device allows ",
                with_commas(slots_[rule.allowed]));
}

void Evaluator::check_problem(const Problem& problem) const {
  if (const Rule* rule = broken_rule(0))
    throw InputError(concat(spec_->name, ": ", describe(*spec_, problem), ' ', explain(*rule)));
}

Slot Evaluator::checked(Node node) const {
  if (slots_[node] != poison) return slots_[node];
  std::string place = "an expression of the spec";
  for (const auto& [name, named] : spec_->scope) {
    if (named == node) place = name;
  }
  throw InputError(concat(spec_->name, ": ", spec_->program.cause(node, slots()), " in ", place));
}

double Evaluator::real(Node node) const {
  return spec_->program[node].kind == Kind::real ? real_of(checked(node)) : static_cast<double>(checked(node));
}

ElementType Evaluator::element_type(Node node) const {
  if (static_cast<std::size_t>(checked(node)) < element_types.size()) return static_cast<ElementType>(slots_[node]);
  throw InputError(concat(spec_->name, ": ", unknown_name("type", value(node).text(), names_of(element_types))));
}

std::vector<Launch> Evaluator::launches(const std::vector<LaunchSpec>& all) const {
  const auto word = [&](Node node) { return static_cast<std::uint32_t>(checked(node)); };
  const auto dims = [&](const std::array<Node, 3>& nodes) {
    return Dim3{word(nodes[0]), word(nodes[1]), word(nodes[2])};
  };
  std::vector<Launch> active;
  for (std::uint32_t i = 0; i < all.size(); ++i) {
    if (checked(all[i].when) == 0) continue;
    const Geometry& geometry = all[i].geometry;
    active.push_back(
        {i, dims(geometry.grid), dims(geometry.block), dims(geometry.cluster), word(geometry.shared_bytes)});
  }
  return active;
}

const Launch* main_launch(const Spec& spec, const std::vector<Launch>& launches) {
  for (const Launch& launch : launches) {
    if (spec.launches[launch.index].main) return &launch;
  }
  return launches.empty() ? nullptr : launches.data();
}

}  // namespace foretune
