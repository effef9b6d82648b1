// The Open Autotuning Results Schema. It has no place for a problem or a device, so foretune adds those members to
// each result, and reads them if they are there.
#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/meanings.hpp"
#include "datasets/exchange/tuner_results.hpp"
#include "foretune/error.hpp"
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

bool is_number(const Document& document) { return document.is(Type::integer) || document.is(Type::real); }

// Nothing if the member is missing, or is neither a number nor a truth value.
std::optional<bool> flag_of(const Document& table, std::string_view name) {
  const Document* member = member_of(&table, name);
  if (member == nullptr || !(is_number(*member) || member->is(Type::boolean))) return std::nullopt;
  return member->value().real() != 0;
}

const Document::Array& items_of(const Document* table, std::string_view name) {
  static const Document::Array none;
  const Document* member = member_of(table, name);
  return member != nullptr && member->is(Type::array) ? member->items() : none;
}

const Document* measured(const Document& result, const std::string& name) {
  for (const Document& each : items_of(&result, "measurements")) {
    if (lowercase(text_member(each, "name")) == lowercase(name) && !each["value"].is(Type::array)) return &each;
  }
  return nullptr;
}

std::string objective_name(const Document::Array& results, const ImportOptions& options) {
  if (!options.time.empty()) return options.time;
  std::set<std::string> names;
  for (const Document& result : results) {
    for (const Document& name : items_of(&result, "objectives")) names.insert(name.text());
  }
  if (names.empty() || names.contains("time")) return "time";
  if (names.size() == 1) return *names.begin();
  throw InputError("say with --time which objective to take: " + join(std::vector(names.begin(), names.end()), ", "));
}

// `unit` is the measurement's own.
Reading reading_in(const Document& metadata, const std::string& name, std::string unit, const ImportOptions& options) {
  const Meaning meaning = meaning_of(name);
  if (const auto is_maximised = flag_of(metadata, "maximised")) return {{name, unit, *is_maximised}, name, unit};
  if (unit.empty() && meaning.measure == Measure::time && meaning.unit.empty())
    unit = text_member(metadata, "timeunit");
  if (unit.empty() && meaning.measure == Measure::unknown && options.unit.empty() && !options.maximise) {
    if (!options.time.empty()) return {{name, ""}, name};
    throw InputError(concat("the objective ", quote(name),
                            " has no unit; give --unit if it is a time, --maximise, or --time ", quote(name),
                            " to minimise it"));
  }
  return reading_of(name, unit, "ms", options);
}

Measurement measurement_of(const Document& result, const Document* objective, bool is_time) {
  const std::string invalidity = lowercase(trim(text_member(result, "invalidity")));
  const auto* const known = std::ranges::find(invalidities, invalidity, [](const auto& each) { return each.first; });
  if (!invalidity.empty() && invalidity != "correct")
    return {known == invalidities.end() ? Outcome::failed : known->second, 0, 0, invalidity};
  if (flag_of(result, "correctness") == false) return {Outcome::wrong_result};
  const Document::Array& runs = items_of(member_of(&result, "times"), "runtimes");
  if (objective != nullptr) {
    const Document& value = (*objective)["value"];
    const auto number = is_number(value) ? value.real() : parse_real(value.is(Type::text) ? value.text() : "");
    return {Outcome::ok, number.value_or(0), std::max<std::int64_t>(std::ssize(runs), 1)};
  }
  if (flag_of(result, "winner") == true) return {Outcome::winner};
  if (runs.empty() || !is_time || !std::ranges::all_of(runs, is_number)) return {Outcome::failed};
  double sum = 0;
  for (const Document& run : runs) sum += run.real();
  return {Outcome::ok, sum / static_cast<double>(runs.size()), std::ssize(runs)};
}

// KTT writes every value as a text, and reals with six decimals.
Record members_of(const Document* table, bool has_numbers_as_text) {
  Record record;
  if (table == nullptr || !table->is(Type::table)) return record;
  for (const auto& [name, member] : table->members()) {
    const Value value = has_numbers_as_text ? number_or_value(member) : value_of_json(member);
    const bool has_decimals =
        has_numbers_as_text && value.kind() == Kind::word && value.text().find('.') != std::string::npos;
    record.push_back({name, has_decimals ? Value::parse(value.word()) : value});
  }
  return record;
}

std::string device_of(const Document& result, const Document& metadata) {
  const Document* query = member_of(member_of(&metadata, "environment"), "device_query");
  for (const std::string& name :
       {text_member(result, "device_name"), text_member(metadata, "device_name"), text_member(metadata, "device"),
        query != nullptr ? text_member(*query, "name") : ""}) {
    if (!name.empty()) return name;
  }
  return {};
}

}  // namespace

bool is_t4(const InputFile& source) { return source.is_json() && source.json().document.find("results") != nullptr; }

void import_t4(const InputFile& source, Imported& into) {
  const Document& file = source.json().document;
  const Document metadata = member_of(&file, "metadata") != nullptr ? *member_of(&file, "metadata") : Document::table();
  const Document::Array& results = file["results"].items();
  const std::string kernel = text_member(metadata, "kernel_name");
  const std::string name = objective_name(results, into.options);
  // A failed result may lack the measurement, so its unit is that of the others.
  std::optional<std::string> usual_unit;
  std::vector<Record> configurations;
  for (const Document& result : results) {
    const Document* objective = measured(result, name);
    if (objective != nullptr && usual_unit.value_or("").empty()) usual_unit = text_member(*objective, "unit");
    configurations.push_back(members_of(member_of(&result, "configuration"), member_of(&result, "problem") == nullptr));
  }
  if (!usual_unit && meaning_of(name).measure != Measure::time)
    throw InputError(concat("no result has a measurement of ", quote(name), "; name the objective with --time"));
  const bool has_problems =
      std::ranges::any_of(results, [](const Document& each) { return member_of(&each, "problem"); });
  const bool is_whole = has_problems || results.empty() || is_exhaustive(configurations, {});

  std::map<std::string, Reading> readings;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Document& result = results[i];
    if (configurations[i].empty()) {
      into.leave("the result has no configuration", concat(source.origin, ": result ", i + 1));
      continue;
    }
    const Document* objective = measured(result, name);
    std::string unit = objective != nullptr ? text_member(*objective, "unit") : text_member(metadata, "timeunit");
    if (unit.empty() || (objective == nullptr && meaning_of(name).measure != Measure::time))
      unit = usual_unit.value_or("");
    if (!readings.contains(unit)) readings[unit] = reading_in(metadata, name, unit, into.options);
    const Measurement measurement = measurement_of(result, objective, readings[unit].objective.is_time());
    if (measurement.outcome == Outcome::failed && !measurement.detail.empty())
      into.notes.insert(concat("T4 has no invalidity ", quote(measurement.detail), ", so it is taken as a failed run"));
    Record problem = members_of(member_of(&result, "problem"), false);
    move_to_problem(into.options, configurations[i], problem);
    into.table(kernel.empty() ? stem_of(source.origin) : kernel, device_of(result, metadata))
        .add(std::move(problem), std::move(configurations[i]), measurement, readings[unit],
             flag_of(result, "complete").value_or(is_whole) ? Coverage::whole : Coverage::partial,
             flag_of(result, "test").value_or(false));
  }
}

std::string export_t4(const Store& store, std::span<const Series> series) {
  const NamedObjective objective = objective_of(series.front().timer);
  Document metadata = Document::table({{"timeunit", "milliseconds"}, {"kernel_name", series.front().spec->name}});
  if (!objective.is_time()) metadata.set("maximised", objective.is_maximised);
  std::string text = concat(R"({"schema_version":"1.0.0","metadata":)", to_json(metadata), R"(,"results":[)");
  for_each_row(store, series, [&](const ExportedRow& row) {
    const Outcome outcome = row.measurement.outcome;
    Document::Array runs;
    Document::Array measurements;
    if (outcome == Outcome::ok) {
      const double value = objective.value_of(row.measurement.time_us) / (objective.is_time() ? 1000 : 1);
      if (objective.is_time()) runs.emplace_back(value);
      measurements.push_back(Document::table(
          {{"name", objective.name}, {"value", value}, {"unit", objective.is_time() ? "ms" : objective.unit}}));
    }
    Document result = Document::table({{"configuration", row.configuration},
                                       {"times", Document::table({{"runtimes", runs}})},
                                       {"invalidity", invalidity_of(outcome)},
                                       {"correctness", invalidity_of(outcome) == "correct" ? 1 : 0},
                                       {"measurements", measurements},
                                       {"objectives", Document::Array{objective.name}},
                                       {"problem", row.problem},
                                       {"device_name", row.series.device.name}});
    if (outcome == Outcome::winner) result.set("winner", true);
    if (row.is_test) result.set("test", true);
    if (!row.is_complete) result.set("complete", false);
    text += concat(text.ends_with('[') ? "\n" : ",\n", to_json(result));
  });
  return text + "\n]}\n";
}

}  // namespace foretune
