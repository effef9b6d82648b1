#include "datasets/objective.hpp"

#include <fmt/core.h>

#include "datasets/text/json.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::string_view imported_prefix = "imported ";

}  // namespace

double NamedObjective::value_of(double cost) const {
  // Fifteen digits give back the number that was imported, which two divisions may not.
  return is_maximised ? parse_real(fmt::format("{:.15g}", 1 / cost)).value_or(0) : cost;
}

std::string imported_timer(const NamedObjective& objective) {
  if (objective.is_time()) return concat(imported_prefix, "times");
  return concat(imported_prefix,
                to_json(Document::table(
                    {{"objective", objective.name}, {"unit", objective.unit}, {"maximised", objective.is_maximised}})));
}

NamedObjective objective_of(const std::string& timer) {
  if (!timer.starts_with(concat(imported_prefix, '{'))) return {};
  const Document named = parse_json(timer.substr(imported_prefix.size()), "the objective of a series");
  return {named["objective"].text(), named["unit"].text(), named["maximised"].boolean()};
}

}  // namespace foretune
