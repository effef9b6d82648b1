// The Open Autotuning Results Schema. It has no place for a problem or a device, so foretune adds those members to
// each result, and reads them if they are there.
#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/tuner_results.hpp"
#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Type = Document::Type;

constexpr std::array<std::pair<std::string_view, Outcome>, 6> invalidities = {{{"correct", Outcome::ok},
                                                                               {"compile", Outcome::compile_error},
                                                                               {"runtime", Outcome::launch_error},
                                                                               {"timeout", Outcome::timeout},
                                                                               {"correctness", Outcome::wrong_result},
                                                                               {"constraints", Outcome::does_not_fit}}};

std::string_view invalidity_of(Outcome outcome) {
  if (outcome == Outcome::winner) outcome = Outcome::ok;
  if (outcome == Outcome::compile_timeout) outcome = Outcome::timeout;
  if (outcome == Outcome::incomplete_output || outcome == Outcome::nan_output) outcome = Outcome::wrong_result;
  const auto* const match = std::ranges::find(invalidities, outcome, [](const auto& each) { return each.second; });
  return match == invalidities.end() ? "runtime" : match->first;
}

double us_per(const std::string& unit) {
  const auto factor = unit.empty() ? 1e3 : us_per_unit(lowercase(unit));
  if (!factor) throw InputError(concat(quote(unit), " is not a unit of time"));
  return *factor;
}

bool is_number(const Document& document) { return document.is(Type::integer) || document.is(Type::real); }

const Document::Array& items_of(const Document* table, std::string_view name) {
  static const Document::Array none;
  const Document* member = table != nullptr ? table->find(name) : nullptr;
  return member != nullptr && member->is(Type::array) ? member->items() : none;
}

Measurement measurement_of(const Document& result, const std::string& unit) {
  const std::string invalidity = lowercase(text_member(result, "invalidity"));
  const auto* const known = std::ranges::find(invalidities, invalidity, [](const auto& each) { return each.first; });
  if (!invalidity.empty() && invalidity != "correct")
    return {known == invalidities.end() ? Outcome::failed : known->second, 0, 0, invalidity};
  const Document::Array& runs = items_of(result.find("times"), "runtimes");
  for (const Document& measured : items_of(&result, "measurements")) {
    if (lowercase(text_member(measured, "name")) != "time" || measured["value"].is(Type::array)) continue;
    if (!is_number(measured["value"])) return {Outcome::failed};
    const std::string own_unit = text_member(measured, "unit");
    return {Outcome::ok, measured["value"].real() * us_per(own_unit.empty() ? unit : own_unit),
            std::max<std::int64_t>(std::ssize(runs), 1)};
  }
  if (runs.empty()) return {result.find("winner") != nullptr ? Outcome::winner : Outcome::failed};
  double sum = 0;
  for (const Document& run : runs) sum += run.real();
  return {Outcome::ok, sum / static_cast<double>(runs.size()) * us_per(unit), std::ssize(runs)};
}

Record members_of(const Document* table) {
  Record record;
  if (table == nullptr || !table->is(Type::table)) return record;
  for (const auto& [name, value] : table->members()) record.push_back({name, value_of_json(value)});
  return record;
}

}  // namespace

void import_t4(const Document& file, const std::string& origin, Imported& into) {
  const Document metadata = file.find("metadata") != nullptr ? file["metadata"] : Document::table();
  const std::string kernel = text_member(metadata, "kernel_name");
  std::size_t number = 0;
  for (const Document& result : file["results"].items()) {
    ++number;
    Record configuration = members_of(result.is(Type::table) ? result.find("configuration") : nullptr);
    if (configuration.empty()) {
      into.leave("the result has no configuration", concat(origin, ": result ", number));
      continue;
    }
    Record problem = members_of(result.find("problem"));
    move_to_problem(into.options, configuration, problem);
    into.table(kernel.empty() ? stem_of(origin) : kernel,
               text_member(result.find("device_name") != nullptr ? result : metadata, "device_name"))
        .add(std::move(problem), std::move(configuration), measurement_of(result, text_member(metadata, "timeunit")),
             result.find("test") != nullptr);
  }
}

std::string export_t4(const Store& store, std::span<const Series> series) {
  const Document metadata = Document::table({{"timeunit", "milliseconds"}, {"kernel_name", series.front().spec->name}});
  std::string text = concat(R"({"schema_version":"1.0.0","metadata":)", to_json(metadata), R"(,"results":[)");
  for_each_row(store, series, [&](const ExportedRow& row) {
    const Outcome outcome = row.measurement.outcome;
    Document::Array runs;
    Document::Array measurements;
    if (outcome == Outcome::ok) {
      runs.emplace_back(row.measurement.time_us / 1000);
      measurements.push_back(Document::table({{"name", "time"}, {"value", runs.front()}, {"unit", "ms"}}));
    }
    Document result = Document::table({{"configuration", row.configuration},
                                       {"times", Document::table({{"runtimes", runs}})},
                                       {"invalidity", invalidity_of(outcome)},
                                       {"correctness", invalidity_of(outcome) == "correct" ? 1 : 0},
                                       {"measurements", measurements},
                                       {"objectives", Document::Array{"time"}},
                                       {"problem", row.problem},
                                       {"device_name", row.series.device.name}});
    if (outcome == Outcome::winner) result.set("winner", true);
    if (row.is_test) result.set("test", true);
    text += concat(text.ends_with('[') ? "\n" : ",\n", to_json(result));
  });
  return text + "\n]}\n";
}

}  // namespace foretune
