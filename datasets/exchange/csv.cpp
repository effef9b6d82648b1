// A table with a row for each measurement. In foretune's own, the column `device` parts the problem's fields from the
// parameters, so it can be read back with no options.
#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/layout.hpp"
#include "datasets/exchange/meanings.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// What foretune's own columns start with if a field or a parameter has the name of one.
constexpr std::string_view own_prefix = "foretune_";
constexpr std::array<const char*, 7> own_columns = {"kernel",  "device", "time_us", "outcome",
                                                    "repeats", "test",   "complete"};
// These follow the name of an objective that does not show its direction.
constexpr std::array<std::string_view, 2> directions = {" (minimised)", " (maximised)"};

std::string objective_column(const NamedObjective& objective) {
  const bool is_clear =
      meaning_of(objective.label()).measure == (objective.is_maximised ? Measure::rate : Measure::cost);
  return concat(objective.label(), is_clear ? "" : directions[objective.is_maximised ? 1 : 0]);
}

bool find_own_columns(const DelimitedReader& table, TableLayout& layout) {
  const std::vector<std::string>& header = table.header();
  const std::string prefix(header.front() == concat(own_prefix, "kernel") ? own_prefix : "");
  const auto at = [&](const char* name) {
    const auto match = std::ranges::find(header, prefix + name);
    return match == header.end() ? std::nullopt : std::optional<std::size_t>(match - header.begin());
  };
  const std::size_t objective = at("outcome").value_or(0) - 1;
  if (at("kernel") != 0U || !at("device") || !at("outcome") || at("device") >= objective ||
      (at("time_us") != objective && at("repeats") != objective + 2))
    return false;
  for (std::size_t i = 1; i < objective; ++i) {
    if (i != at("device")) (i < at("device") ? layout.problem : layout.parameters).push_back({unguarded(header[i]), i});
  }
  const auto after = [&](const char* name) { return at(name) > objective ? at(name) : std::nullopt; };
  layout.kernel = 0;
  layout.device = at("device");
  layout.objective = objective;
  layout.repeats = after("repeats");
  layout.test = after("test");
  layout.complete = after("complete");
  layout.coverage = Coverage::whole;
  for (const std::string_view direction : directions) {
    const std::string name = unguarded(header[objective]);
    if (name.ends_with(direction))
      layout.reading = {{name.substr(0, name.size() - direction.size()), "", direction == directions[1]}, name};
  }
  return true;
}

// In a column whose words all look like numbers, only the guard keeps 007 from becoming 7.
std::string cell_text(const Value& value, bool among_numbers = false) {
  std::string text = value.text();
  if (value.kind() != Kind::word || text.empty()) return text;
  if (needs_guard(text, among_numbers || text.starts_with('\''))) text.insert(0, "'");
  if (text.find_first_of(",\"'\n\r#") == std::string::npos && !text.starts_with("//")) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// Whether a reader would take the column for one of numbers.
template <typename Declarations>
std::vector<bool> among_numbers(const Declarations& declared, bool is_parameter) {
  std::vector<bool> result;
  for (const auto& each : declared) {
    ColumnSurvey column;
    for (const Value& value : each.values) column.add(value.text());
    result.push_back(column.holds_numbers(is_parameter, ','));
  }
  return result;
}

}  // namespace

void import_csv(const InputFile& source, Imported& into) {
  const ImportOptions& options = into.options;
  DelimitedReader table(source.text(), source.origin, expected_names(options, {"time_us"}));
  TableLayout layout{stem_of(source.origin)};
  if (!options.problem.empty() || !options.parameters.empty() || !find_own_columns(table, layout))
    find_named_columns(table, options, layout);
  find_other_columns(table, options, layout);
  read_rows(
      table, [&] { return &layout; }, into);
}

std::string export_csv(const Store& store, std::span<const Series> series) {
  const Spec& spec = *series.front().spec;
  const NamedObjective objective = objective_of(series.front().timer);
  const bool has_partial = std::ranges::any_of(series, [&](const Series& each) {
    return std::ranges::any_of(store.sweeps(each.id),
                               [](const auto& sweep) { return sweep.pass == 0 && !sweep.is_complete; });
  });
  const auto columns = std::span(own_columns).first(own_columns.size() - (has_partial ? 0 : 1));
  const bool clashes = std::ranges::any_of(columns, [&](const char* name) { return spec.scope.contains(name); });
  const std::string_view prefix = clashes ? own_prefix : "";
  std::string text = concat(prefix, "kernel");
  for (const ProblemField& field : spec.fields) text += ',' + cell_text(field.name);
  text += concat(',', prefix, "device");
  for (const Parameter& parameter : spec.parameters) text += ',' + cell_text(parameter.name);
  text += ',' + (objective.is_time() ? concat(prefix, "time_us") : cell_text(objective_column(objective)));
  for (const char* name : columns.subspan(3)) text += concat(',', prefix, name);

  const std::vector<bool> numeric_fields = among_numbers(spec.fields, false);
  const std::vector<bool> numeric_parameters = among_numbers(spec.parameters, true);
  const auto add_cells = [&](const auto& declared, const std::vector<bool>& numeric, const Record& record) {
    for (std::size_t i = 0; i < declared.size(); ++i) {
      const auto index = index_named(record, declared[i].name);
      text += index ? ',' + cell_text(record[*index].value, numeric[i]) : ",";
    }
  };
  for_each_row(store, series, [&](const ExportedRow& row) {
    const Measurement& measurement = row.measurement;
    text += '\n' + cell_text(spec.name);
    add_cells(spec.fields, numeric_fields, row.problem);
    text += ',' + cell_text(row.series.device.name);
    add_cells(spec.parameters, numeric_parameters, row.configuration);
    text += concat(',', measurement.outcome == Outcome::ok ? real_text(objective.value_of(measurement.time_us)) : "",
                   ',', to_string(measurement.outcome), ',', measurement.repeats, row.is_test ? ",1" : ",0",
                   !has_partial      ? ""
                   : row.is_complete ? ",1"
                                     : ",0");
  });
  return text + '\n';
}

}  // namespace foretune
