// A table with a row for each measurement. In foretune's own, the column `device` parts the problem's fields from the
// parameters, so it can be read back with no options.
#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/text/delimited.hpp"
#include "foretune/error.hpp"
#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// What foretune's own columns start with if a field or a parameter has the name of one.
constexpr std::string_view own_prefix = "foretune_";
constexpr std::array<const char*, 6> own_columns = {"kernel", "device", "time_us", "outcome", "repeats", "test"};
// A spreadsheet would run a cell that starts with one of these.
constexpr std::string_view formula_starts = "=+-@\t\r";

struct NamedColumn {
  std::string name;
  std::size_t index;
};

struct Layout {
  std::vector<NamedColumn> problem;
  std::vector<NamedColumn> parameters;
  std::optional<std::size_t> kernel, device, time, outcome, repeats, test;
  double us_per_unit = 1;

  bool uses(std::size_t index) const {
    const auto is_it = [&](const NamedColumn& column) { return column.index == index; };
    return std::ranges::any_of(problem, is_it) || std::ranges::any_of(parameters, is_it) || time == index;
  }
};

std::string unguarded(std::string_view text) {
  const bool is_guarded = text.size() > 1 && text[0] == '\'' && formula_starts.find(text[1]) != std::string_view::npos;
  return std::string(text.substr(is_guarded ? 1 : 0));
}

std::optional<double> unit_of_column(const std::string& column) {
  std::string key = column_key(column);
  key.erase(key.find_last_not_of(")]") + 1);
  return us_per_unit(std::string_view(key).substr(key.find_last_of("_([/.") + 1));
}

void find_own_names(const DelimitedReader& table, const std::string& prefix, Layout& layout) {
  const std::vector<std::string>& header = table.header();
  const auto at = [&](const char* name) {
    return static_cast<std::size_t>(std::ranges::find(header, prefix + name) - header.begin());
  };
  if (at("kernel") != 0 || at("device") > at("time_us") || at("outcome") != at("time_us") + 1) return;
  for (std::size_t i = 1; i < at("time_us"); ++i) {
    if (i != at("device")) (i < at("device") ? layout.problem : layout.parameters).push_back({unguarded(header[i]), i});
  }
  layout.kernel = 0;
  layout.time = at("time_us");
}

void find_declared_names(const DelimitedReader& table, const Spec& spec, Layout& layout) {
  for (const ProblemField& field : spec.fields) {
    if (!field.default_value || table.find_column(field.name))
      layout.problem.push_back({field.name, table.column(field.name)});
  }
  for (const Parameter& parameter : spec.parameters) {
    if (const auto index = table.find_column(parameter.name)) layout.parameters.push_back({parameter.name, *index});
  }
}

void find_time(const DelimitedReader& table, const std::string& origin, Layout& layout, Imported& into) {
  if (!into.options.time.empty()) layout.time = table.column(into.options.time);
  std::vector<std::string> candidates;
  for (std::size_t i = 0; !layout.time && i < table.header().size(); ++i) {
    const std::string key = column_key(table.header()[i]);
    if (!layout.uses(i) &&
        (key == "time" || key == "runtime" || key == "latency" || (key.size() > 1 && unit_of_column(key))))
      candidates.push_back(table.header()[i]);
  }
  if (candidates.size() > 1)
    throw InputError(
        fmt::format("{}: say with --time which column holds the time: {}", origin, join(candidates, ", ")));
  if (!candidates.empty()) layout.time = table.column(candidates.front());
  if (!layout.time) return;
  const auto unit = unit_of_column(table.header()[*layout.time]);
  if (!unit)
    into.notes.insert(fmt::format("the column {} names no unit, so it is taken as microseconds",
                                  quote(table.header()[*layout.time])));
  layout.us_per_unit = unit.value_or(1);
}

Layout layout_of(const DelimitedReader& table, const std::string& origin, Imported& into) {
  const ImportOptions& options = into.options;
  const std::string prefix(table.header().front() == concat(own_prefix, "kernel") ? own_prefix : "");
  Layout layout;
  for (const std::string& name : options.problem) layout.problem.push_back({name, table.column(name)});
  for (const std::string& name : options.parameters) layout.parameters.push_back({name, table.column(name)});
  if (options.problem.empty() && options.parameters.empty()) {
    find_own_names(table, prefix, layout);
    if (layout.parameters.empty() && options.spec) find_declared_names(table, *options.spec, layout);
  }
  if (layout.parameters.empty()) {
    throw InputError(fmt::format(
        "{}: say what the columns are with --problem, --parameters and, if there are times, --time. They are: {}",
        origin, quote(join(table.header(), ", "))));
  }
  find_time(table, origin, layout, into);
  const auto spare = [&](const char* name) {
    const auto index = table.find_column(prefix + name);
    return index && !layout.uses(*index) ? index : std::nullopt;
  };
  layout.device = spare("device");
  layout.outcome = spare("outcome");
  if (layout.kernel) layout.repeats = spare("repeats");
  if (layout.kernel) layout.test = spare("test");
  return layout;
}

// A spec says when a parameter does not apply. Without one, an empty cell is a value of its own.
Record record_of(const DelimitedReader& table, const std::vector<NamedColumn>& columns, bool has_spec) {
  Record record;
  for (const auto& [name, index] : columns) {
    if (table.cell(index).empty() && has_spec) continue;
    const Value value = table.cell(index).empty() ? "none" : table.value(index);
    record.push_back({name, value.kind() == Kind::word ? unguarded(value.word()) : value});
  }
  return record;
}

Measurement measurement_of(const DelimitedReader& table, const Layout& layout) {
  if (!layout.time) return {Outcome::winner};
  const auto* const named = std::ranges::find(outcome_names, layout.outcome ? table.cell(*layout.outcome) : "");
  if (named != outcome_names.end() && named != outcome_names.begin())
    return {static_cast<Outcome>(named - outcome_names.begin())};
  const Value time = table.value(*layout.time);
  if (time.kind() == Kind::word) {
    const std::size_t unit = time.word().find_last_of("0123456789") + 1;
    if (unit_of_column(time.word().substr(unit))) {
      throw InputError(fmt::format("{}: the time is {}; put the unit in the column's name, as in time_ms",
                                   table.place(), quote(time.word())));
    }
    return {Outcome::failed, 0, 0, time.word().substr(0, 200)};
  }
  return {Outcome::ok, time.real() * layout.us_per_unit,
          parse_integer(layout.repeats ? table.cell(*layout.repeats) : "").value_or(1)};
}

std::string cell_text(const Value& value) {
  std::string text = value.text();
  if (value.kind() != Kind::word || text.empty()) return text;
  if (formula_starts.find(text.front()) != std::string_view::npos) text.insert(0, "'");
  if (text.find_first_of(",\"'\n\r#") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

void import_csv(std::string_view text, const std::string& origin, Imported& into) {
  const ImportOptions& options = into.options;
  std::vector<std::string> expected =
      options.spec ? names_of(options.spec->fields) : std::vector<std::string>{"time_us"};
  for (const auto& names : {options.problem, options.parameters})
    expected.insert(expected.end(), names.begin(), names.end());
  DelimitedReader table(text, origin, expected);
  const Layout layout = layout_of(table, origin, into);
  const std::string stem = stem_of(origin);
  while (table.next()) {
    const auto is_empty = [&](const NamedColumn& column) { return table.cell(column.index).empty(); };
    if (std::ranges::all_of(layout.parameters, is_empty)) {
      into.leave("no parameter has a value", table.place());
      continue;
    }
    const auto is_error = [&](const NamedColumn& column) { return is_spreadsheet_error(table.cell(column.index)); };
    if (std::ranges::any_of(layout.problem, is_error) || std::ranges::any_of(layout.parameters, is_error)) {
      into.leave("a cell holds a spreadsheet's error", table.place());
      continue;
    }
    into.table(layout.kernel ? unguarded(table.cell(*layout.kernel)) : stem,
               layout.device ? unguarded(table.cell(*layout.device)) : "")
        .add(record_of(table, layout.problem, options.spec != nullptr),
             record_of(table, layout.parameters, options.spec != nullptr), measurement_of(table, layout),
             layout.test && table.cell(*layout.test) == "1");
  }
}

std::string export_csv(const Store& store, std::span<const Series> series) {
  const Spec& spec = *series.front().spec;
  const bool clashes = std::ranges::any_of(own_columns, [&](const char* name) { return spec.scope.contains(name); });
  const std::string_view prefix = clashes ? own_prefix : "";
  std::string text = concat(prefix, "kernel");
  for (const ProblemField& field : spec.fields) text += ',' + cell_text(field.name);
  text += concat(',', prefix, "device");
  for (const Parameter& parameter : spec.parameters) text += ',' + cell_text(parameter.name);
  for (const char* name : std::span(own_columns).subspan(2)) text += concat(',', prefix, name);
  const auto add_cells = [&](const auto& declared, const Record& record) {
    for (const auto& each : declared) {
      const auto index = index_named(record, each.name);
      text += index ? ',' + cell_text(record[*index].value) : ",";
    }
  };
  for_each_row(store, series, [&](const ExportedRow& row) {
    const Measurement& measurement = row.measurement;
    text += '\n' + cell_text(spec.name);
    add_cells(spec.fields, row.problem);
    text += ',' + cell_text(row.series.device.name);
    add_cells(spec.parameters, row.configuration);
    text += concat(',', measurement.outcome == Outcome::ok ? real_text(measurement.time_us) : "", ',',
                   to_string(measurement.outcome), ',', measurement.repeats, row.is_test ? ",1" : ",0");
  });
  return text + '\n';
}

}  // namespace foretune
