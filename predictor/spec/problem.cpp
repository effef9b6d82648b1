#include "predictor/spec/problem.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// The same value as another kind, if nothing is lost: 64.0 as 64, "64" as 64, 64 as "64".
std::optional<Value> convert(const Value& value, Kind kind) {
  if (value.kind() == Kind::real && !std::isfinite(value.real())) return std::nullopt;
  if (value.kind() == kind) return value;
  if (kind == Kind::word) return value.text();
  if (value.kind() == Kind::word) {
    const std::string word = lowercase(trim(value.word()));
    if (word == "true" || word == "false") return convert(word == "true", kind);
    const Value number = Value::parse(word);
    return number.kind() == Kind::word ? std::nullopt : convert(number, kind);
  }
  if (kind == Kind::real) return value.real();
  if (value.real() != std::floor(value.real()) || std::abs(value.real()) > 0x1p53) return std::nullopt;
  return std::llround(value.real());
}

std::optional<std::size_t> position_of(const std::vector<Value>& values, const Value& wanted) {
  const auto value = convert(wanted, values.front().kind());
  if (!value) return std::nullopt;
  auto match = std::find(values.begin(), values.end(), *value);
  if (match == values.end() && value->kind() == Kind::word) {
    const std::string lower = lowercase(value->word());
    match = std::find_if(values.begin(), values.end(),
                         [&](const Value& other) { return lowercase(other.word()) == lower; });
  }
  return match == values.end() ? std::nullopt : std::optional(static_cast<std::size_t>(match - values.begin()));
}

Value checked(const ProblemField& field, const Value& given) {
  if (!field.values.empty()) {
    if (const auto position = position_of(field.values, given)) return field.values[*position];
    std::vector<std::string> allowed;
    for (const Value& value : field.values) allowed.push_back(value.text());
    if (field.kind == Kind::word) throw InputError(unknown_name(field.name, given.text(), allowed));
    throw InputError(concat(field.name, " is ", given.text(), "; it must be one of ", join(allowed, ", ")));
  }
  const auto refuse = [&](std::string_view need) {
    return InputError(concat(field.name, " is ", quote(given.text()), "; it must ", need));
  };
  auto value = convert(given, field.kind);
  if (!value || *value == Value(poison))
    throw refuse(field.kind == Kind::integer ? "be a 64-bit integer" : "be a finite number");
  // The range is only where training problems are drawn, but its sign tells which values mean anything.
  if (field.min.real() > 0 && field.kind == Kind::integer && value->real() <= 0) throw refuse("be positive");
  if (field.min.real() >= 0 && value->real() < 0) throw refuse("not be negative");
  return std::move(*value);
}

std::uint64_t hash_fields(const Spec& spec, const Problem& problem, bool whole) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    const ProblemField& field = spec.fields[i];
    const Value& value = problem.values[i];
    if (value == field.default_value || (!whole && (field.batch || field.hidden))) continue;
    Hash hash;
    hash.add(field.name);
    if (value.kind() == Kind::word) {
      hash.add(value.word());
    } else {
      hash.add(static_cast<std::uint64_t>(slot_of(value.real())));
    }
    sum += hash.value();
  }
  return scramble(sum);
}

}  // namespace

std::optional<std::size_t> find_field(const Spec& spec, std::string_view name) {
  if (const auto exact = index_named(spec.fields, name)) return exact;
  std::optional<std::size_t> match;
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    if (lowercase(spec.fields[i].name) != lowercase(name)) continue;
    if (match) return std::nullopt;
    match = i;
  }
  return match;
}

std::optional<std::uint16_t> find_value(const Parameter& parameter, const Value& value) {
  const auto position = position_of(parameter.values, value);
  return position ? std::optional(static_cast<std::uint16_t>(*position)) : std::nullopt;
}

Problem bind_problem(const Spec& spec, std::span<const Field> fields) {
  Problem problem{std::vector<Value>(spec.fields.size())};
  std::bitset<max_fields> given;
  std::size_t next = 0;
  for (const Field& field : fields) {
    const bool is_in_order = next < spec.fields.size() && spec.fields[next].name == field.name();
    const auto index = is_in_order ? next : find_field(spec, field.name());
    if (!index) throw InputError(unknown_name(concat(spec.name, " field"), field.name(), names_of(spec.fields)));
    if (given[*index]) throw InputError(concat(field.name(), " is given twice"));
    given[*index] = true;
    next = *index + 1;
    problem.values[*index] = checked(spec.fields[*index], field.value());
  }
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    if (given[i]) continue;
    if (const auto& default_value = spec.fields[i].default_value) {
      problem.values[i] = *default_value;
    } else {
      missing.push_back(spec.fields[i].name);
    }
  }
  if (!missing.empty()) throw InputError(concat(spec.name, " needs a value for ", join(missing, ", ")));
  return problem;
}

Problem bind_problem(const Spec& spec, const Record& fields) {
  return bind_problem(spec, std::vector<Field>(fields.begin(), fields.end()));
}

Record to_record(const Spec& spec, const Problem& problem) {
  Record record;
  for (std::size_t i = 0; i < spec.fields.size(); ++i) record.push_back({spec.fields[i].name, problem.values[i]});
  return record;
}

Record to_record(const Spec& spec, const Configuration& configuration) {
  Record record;
  for (std::size_t i = 0; i < configuration.size(); ++i) {
    if (configuration[i] != absent)
      record.push_back({spec.parameters[i].name, spec.parameters[i].values[configuration[i]]});
  }
  return record;
}

std::string describe(const Record& record) {
  std::string text;
  for (const auto& [name, value] : record) text += concat(text.empty() ? "" : " ", name, '=', value.text());
  return text;
}

std::string describe(const Spec& spec, const Problem& problem) {
  Record record;
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    if (problem.values[i] != spec.fields[i].default_value) record.push_back({spec.fields[i].name, problem.values[i]});
  }
  return record.empty() ? "the default problem" : describe(record);
}

std::string describe(const Spec& spec, const Configuration& configuration) {
  return describe(to_record(spec, configuration));
}

std::uint64_t problem_hash(const Spec& spec, const Problem& problem) { return hash_fields(spec, problem, true); }

std::uint64_t group_hash(const Spec& spec, const Problem& problem, const std::string& device_name) {
  const std::uint64_t hash = hash_fields(spec, problem, false);
  return spec.split_by_device ? Hash().add(hash).add(device_name).value() : hash;
}

}  // namespace foretune
