#include <algorithm>
#include <cmath>

#include "predictor/base/device_properties.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

using Type = Document::Type;

bool is_whole(const Value& value) {
  return value.kind() == Kind::integer || (value.real() == std::floor(value.real()) && std::abs(value.real()) < 0x1p62);
}

// Gives all values one kind. [32, 64.0] are integers, [0.0, 1.0] are reals, and one word makes words of them all.
Kind unify(std::vector<Value>& values) {
  const auto any = [&](Kind kind) {
    return std::any_of(values.begin(), values.end(), [&](const Value& value) { return value.kind() == kind; });
  };
  const Kind kind = any(Kind::word)                                                             ? Kind::word
                    : any(Kind::integer) && std::all_of(values.begin(), values.end(), is_whole) ? Kind::integer
                                                                                                : Kind::real;
  for (Value& value : values) {
    if (value.kind() == kind) continue;
    value = kind == Kind::word   ? Value(value.text())
            : kind == Kind::real ? Value(value.real())
                                 : Value(std::llround(value.real()));
  }
  return kind;
}

std::vector<Value> read_values(const Entry& list, Spec& spec) {
  std::vector<Value> values;
  for (const Entry& item : list.items()) values.push_back(item.value());
  if (values.empty() || values.size() > max_values)
    list.fail(concat("expected 1 to ", with_commas(max_values), " values"));
  if (unify(values) == Kind::word) {
    for (const Value& value : values) spec.program.intern(value.word());
  }
  std::vector<Value> sorted = values;
  std::sort(sorted.begin(), sorted.end());
  if (const auto twin = std::adjacent_find(sorted.begin(), sorted.end()); twin != sorted.end()) {
    list.fail(concat(quote(twin->text()), " is listed twice"));
  }
  return values;
}

void declare(const Entry& entry, Node node, Spec& spec) {
  if (entry.name().empty() || entry.name().starts_with('$')) entry.fail("a name cannot be empty or start with $");
  if (!spec.scope.emplace(entry.name(), node).second) entry.fail("the name is already in use");
}

Value member_of(const Entry& entry, const std::vector<Value>& values) {
  std::vector<Value> pair = {values.front(), entry.value()};
  unify(pair);
  if (values.front().kind() == Kind::real && pair[1].kind() == Kind::integer) pair[1] = pair[1].real();
  if (std::find(values.begin(), values.end(), pair[1]) != values.end()) return pair[1];
  entry.fail(concat(quote(pair[1].text()), " is not one of the listed values"));
}

void read_range(const Entry& entry, ProblemField& field) {
  const auto default_entry = entry.find("default");
  std::vector<Value> bounds = {entry["min"].value(), entry["max"].value()};
  field.kind = unify(bounds);
  if (field.kind == Kind::word) entry.fail("min and max must be numbers; list words under 'values'");
  field.min = bounds[0];
  field.max = bounds[1];
  if (field.max < field.min) entry.fail("min is larger than max");
  if (!default_entry) return;
  const Value value = default_entry->value();
  if (value.kind() == Kind::word || (field.kind == Kind::integer && !is_whole(value))) {
    default_entry->fail("the default must be a number like min and max");
  }
  field.default_value = value.kind() == field.kind ? value
                        : field.kind == Kind::real ? Value(value.real())
                                                   : std::llround(value.real());
}

void read_multiple(const Entry& entry, ProblemField& field) {
  if (field.kind != Kind::integer || !field.values.empty()) entry.fail("only a range of integers can have this");
  const Value value = entry.value();
  if (value.kind() != Kind::integer || value.integer() < 1) entry.fail("expected a positive integer");
  const std::int64_t step = field.multiple_of = value.integer();
  const std::int64_t first = field.min.integer() / step + (field.min.integer() % step > 0 ? 1 : 0);
  const std::int64_t last = field.max.integer() / step - (field.max.integer() % step < 0 ? 1 : 0);
  if (first > last) entry.fail("no multiple lies between min and max");
  field.min = first * step;
  field.max = last * step;
  if (field.default_value && field.default_value->integer() % step != 0) entry.fail("the default is no such multiple");
}

ProblemField read_field(const Entry& entry, Spec& spec) {
  ProblemField field;
  field.name = entry.name();
  if (entry.is(Type::table)) {
    entry.allow_keys({"min", "max", "values", "default", "batch", "hidden", "indirect", "multiple_of"});
    field.batch = entry.flag("batch");
    field.hidden = entry.flag("hidden");
    field.indirect = entry.flag("indirect");
  }
  if (const auto list = entry.is(Type::table) ? entry.find("values") : entry) {
    field.values = read_values(*list, spec);
    field.kind = field.values.front().kind();
    if (entry.is(Type::table) && (entry.find("min") || entry.find("max")))
      entry.fail("give either values, or min and max");
    if (entry.is(Type::table) && entry.find("default")) field.default_value = member_of(entry["default"], field.values);
    if (!entry.is(Type::table) && field.values.size() == 1) field.default_value = field.values.front();
  } else {
    read_range(entry, field);
  }
  if (entry.is(Type::table) && entry.find("multiple_of")) read_multiple(entry["multiple_of"], field);
  if (field.hidden && !field.default_value) entry.fail("a hidden field needs a default");
  field.node = spec.program.input(field.kind, 0, true);
  declare(entry, field.node, spec);
  return field;
}

Parameter read_parameter(const Entry& entry, Spec& spec) {
  Parameter parameter;
  parameter.name = entry.name();
  parameter.values = read_values(entry.is(Type::table) ? entry["values"] : entry, spec);
  for (const Value& value : parameter.values) parameter.slots.push_back(spec.program.encode(value));
  if (entry.is(Type::table)) {
    entry.allow_keys({"values", "when", "as", "prepared"});
    parameter.when = entry.expression("when", Program::yes);
    if (spec.program[parameter.when].per_problem || entry.text("when").find("device.") != std::string::npos) {
      entry["when"].fail("may name only earlier parameters; use a rule for the problem and the device");
    }
    if (const auto as = entry.find("as"))
      parameter.passing = static_cast<Parameter::Passing>(as->one_of({"macro", "argument"}));
    parameter.prepared = entry.flag("prepared");
  }
  if (parameter.prepared && !spec.parameters.empty() && !spec.parameters.back().prepared) {
    entry.fail("prepared parameters must come before the others");
  }
  parameter.node = spec.program.input(parameter.values.front().kind(),
                                      static_cast<std::uint32_t>(spec.parameters.size()) + 1, false);
  declare(entry, parameter.node, spec);
  return parameter;
}

Record read_default(const Entry& table, const Spec& spec) {
  Record values;
  for (const Entry& entry : table.members()) {
    const auto index = index_named(spec.parameters, entry.name());
    if (!index) entry.fail(unknown_name("parameter", entry.name(), names_of(spec.parameters)));
    values.push_back({entry.name(), member_of(entry, spec.parameters[*index].values)});
  }
  return values;
}

}  // namespace

void read_declarations(const Entry& root, Spec& spec) {
  for (const DeviceProperty& property : device_properties) {
    spec.device.push_back(spec.program.input(Kind::integer, 0, false));
    spec.scope[concat("device.", property.name)] = spec.device.back();
  }
  const std::vector<Entry> fields = root.members("problem");
  if (fields.size() > max_fields) root["problem"].fail(concat("a problem may have at most ", max_fields, " fields"));
  for (const Entry& entry : fields) spec.fields.push_back(read_field(entry, spec));

  const std::vector<Entry> parameters = root["parameters"].members();
  if (parameters.empty() || parameters.size() > max_parameters) {
    root["parameters"].fail(concat("expected 1 to ", max_parameters, " parameters"));
  }
  for (const Entry& entry : parameters) spec.parameters.push_back(read_parameter(entry, spec));

  for (const Entry& entry : root.members("derived")) declare(entry, entry.expression(), spec);
  if (const auto table = root.find("default")) spec.default_values = read_default(*table, spec);
}

}  // namespace foretune
