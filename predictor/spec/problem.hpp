// Problems and configurations of one spec, and their translation from and to names.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "predictor/spec/spec.hpp"

namespace foretune {

/// A value for each of the spec's fields, in order.
struct Problem {
  std::vector<Value> values;
  friend bool operator==(const Problem&, const Problem&) = default;
  friend bool operator<(const Problem& a, const Problem& b) { return a.values < b.values; }
};

/// For each of the spec's parameters, the position of its value, or `absent` where it does not apply.
using Configuration = std::vector<std::uint16_t>;
inline constexpr std::uint16_t absent = 0xFFFF;

/// Fills in defaults. Throws InputError for an unknown, repeated, missing or impossible field.
Problem bind_problem(const Spec& spec, std::span<const Field> fields);
Problem bind_problem(const Spec& spec, const Record& fields);
/// The position of a field. The letter case need not match, if only one field fits.
std::optional<std::size_t> find_field(const Spec& spec, std::string_view name);
/// The position of `value` among the parameter's values.
std::optional<std::uint16_t> find_value(const Parameter& parameter, const Value& value);

Record to_record(const Spec& spec, const Problem& problem);
Record to_record(const Spec& spec, const Configuration& configuration);
/// "rows=8 cols=64".
std::string describe(const Record& record);
/// Leaves out fields that are at their default.
std::string describe(const Spec& spec, const Problem& problem);
std::string describe(const Spec& spec, const Configuration& configuration);

/// Both survive a spec gaining a field with a default. `group_hash` is the same for problems that differ only in batch
/// or hidden fields.
std::uint64_t problem_hash(const Spec& spec, const Problem& problem);
std::uint64_t group_hash(const Spec& spec, const Problem& problem, const std::string& device_name);

}  // namespace foretune
