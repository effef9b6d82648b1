#include "datasets/store/widening.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

template <typename Declarations>
void check_same_names(const Spec& earlier, std::string_view what, const Declarations& old_ones,
                      const Declarations& new_ones) {
  if (std::ranges::is_permutation(names_of(old_ones), names_of(new_ones))) return;
  const auto listed = [](const Declarations& all) { return all.empty() ? "none" : join(names_of(all), ", "); };
  throw InputError(
      fmt::format("{} has a table named {} with other {} ({}) than these ({}); give another --kernel or --db",
                  earlier.origin, earlier.name, what, listed(old_ones), listed(new_ones)));
}

// A declaration is a list of values, or a table with one.
Document with_values_of_both(const Document& declaration, std::vector<Value> values, const std::vector<Value>& more) {
  const std::size_t before = values.size();
  for (const Value& value : more) {
    if (std::ranges::count(values, value.text(), &Value::text) == 0) values.push_back(value);
  }
  if (values.size() == before) return declaration;
  // So that the order of importing does not change a model.
  std::ranges::sort(values, {}, [](const Value& value) {
    const Value number = Value::parse(value.text());
    return number.kind() == Kind::word ? std::tuple(1, 0.0, lowercase(number.word()))
                                       : std::tuple(0, number.real(), std::string());
  });
  if (!declaration.is(Document::Type::table)) return Document::array(values);
  Document wider = declaration;
  wider.set("values", Document::array(values));
  return wider;
}

Document wider_field(Document declaration, const ProblemField& old_one, const ProblemField& new_one) {
  if (old_one.values.empty() != new_one.values.empty())
    throw InputError(fmt::format("{} is a number in one table and a word in the other", quote(old_one.name)));
  if (!old_one.values.empty()) return with_values_of_both(declaration, old_one.values, new_one.values);
  const auto as_both = [&](const Value& value) { return old_one.kind == new_one.kind ? value : Value(value.real()); };
  declaration.set("min", std::min(as_both(old_one.min), as_both(new_one.min)));
  declaration.set("max", std::max(as_both(old_one.max), as_both(new_one.max)));
  if (new_one.batch) declaration.set("batch", true);
  return declaration;
}

}  // namespace

std::shared_ptr<const Spec> widened(const Spec& earlier, const Spec& later) {
  const auto shared_or_needed = [](std::vector<ProblemField> own, const std::vector<ProblemField>& others) {
    std::erase_if(own,
                  [&](const ProblemField& field) { return field.default_value && !index_named(others, field.name); });
    return own;
  };
  check_same_names(earlier, "fields", shared_or_needed(earlier.fields, later.fields),
                   shared_or_needed(later.fields, earlier.fields));
  check_same_names(earlier, "parameters", earlier.parameters, later.parameters);
  Document::Table fields;
  // A field that only one table has takes its default in the other.
  for (const Spec* spec : {&earlier, &later}) {
    for (const ProblemField& field : spec->fields) {
      if (index_named(fields, field.name)) continue;
      ProblemField other = field;
      if (const auto index = spec == &earlier ? index_named(later.fields, field.name) : std::nullopt) {
        other = later.fields[*index];
      } else if (field.values.empty() && field.default_value) {
        other.min = other.max = *field.default_value;
      }
      fields.push_back({field.name, wider_field(spec->document["problem"][field.name], field, other)});
    }
  }
  Document::Table parameters;
  for (const Parameter& parameter : earlier.parameters) {
    parameters.push_back(
        {parameter.name,
         with_values_of_both(earlier.document["parameters"][parameter.name], parameter.values,
                             later.parameters[index_named(later.parameters, parameter.name).value()].values)});
  }
  Document document = earlier.document;
  document.set("problem", fields);
  document.set("parameters", parameters);
  return Spec::from_document(std::move(document), earlier.origin);
}

}  // namespace foretune
