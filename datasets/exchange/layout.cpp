#include "datasets/exchange/layout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/meanings.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_suggestions = 8;

std::optional<std::size_t> certain_time(const DelimitedReader& table, const ImportOptions& options,
                                        const TableLayout& layout) {
  std::vector<std::size_t> certain;
  std::vector<std::size_t> possible;
  for (std::size_t i = 0; i < table.header().size(); ++i) {
    const Meaning meaning = meaning_of(table.header()[i]);
    if (layout.uses(i) || meaning.measure != (options.maximise ? Measure::rate : Measure::time)) continue;
    if (meaning.is_certain) certain.push_back(i);
    if (meaning.is_certain || table.survey(i).numbers() > 0) possible.push_back(i);
  }
  const bool is_described = options.maximise || !options.unit.empty();
  if (possible.size() == 1 && (is_described || !certain.empty())) return possible.front();
  if (certain.size() == 1 && meaning_of(table.header()[certain.front()]).is_plain) return certain.front();
  if (certain.empty() && !is_described) return std::nullopt;
  throw InputError(fmt::format("{}: say which column is the objective, with one of: {}", table.origin(),
                               join(objective_flags(table, layout), "; ")));
}

// A column of names comes before one of ordinals.
std::optional<std::size_t> device_column(const DelimitedReader& table, const TableLayout& layout) {
  std::optional<std::size_t> ordinals;
  for (const char* name : {"foretune_device", "device_name", "gpu_name", "devicename", "gpu_model", "gpu_type",
                           "device", "gpu", "card", "device_id", "gpu_id"}) {
    const auto index = table.find_column(name);
    if (!index || layout.uses(*index) || table.survey(*index).others > 0) continue;
    const auto& examples = table.survey(*index).examples;
    if (!std::ranges::all_of(examples, is_ordinal)) return index;
    // Only `device` itself names a table by a lone number, as in "device 0".
    const bool tells_apart = examples.size() > 1 && examples.size() < ColumnSurvey::max_examples;
    if (!ordinals && (tells_apart || std::string_view(name) == "device")) ordinals = index;
  }
  return ordinals;
}

}  // namespace

bool TableLayout::uses(std::size_t index) const {
  const auto is_it = [&](const auto& column) { return column.index == index; };
  return std::ranges::any_of(problem, is_it) || std::ranges::any_of(parameters, is_it) ||
         std::ranges::any_of(outcomes, is_it) ||
         std::ranges::count(std::array{kernel, device, objective, repeats, test, complete}, index) > 0;
}

std::vector<std::string> expected_names(const ImportOptions& options, std::vector<std::string> own) {
  for (const auto& names : {options.spec ? names_of(options.spec->fields) : std::vector<std::string>(), options.problem,
                            options.parameters})
    own.insert(own.end(), names.begin(), names.end());
  return own;
}

void find_named_columns(const DelimitedReader& table, const ImportOptions& options, TableLayout& layout) {
  const auto add = [&](std::vector<NamedColumn>& columns, const std::string& name) {
    if (layout.uses(table.column(name))) throw InputError(fmt::format("the column {} is named twice", quote(name)));
    columns.push_back({name, table.column(name)});
  };
  for (const std::string& name : options.problem) add(layout.problem, name);
  for (const std::string& name : options.parameters) add(layout.parameters, name);
  if (!options.problem.empty() || !options.parameters.empty() || !options.spec) return;
  for (const ProblemField& field : options.spec->fields) {
    if (!field.default_value || table.find_column(field.name))
      layout.problem.push_back({field.name, table.column(field.name)});
  }
  for (const Parameter& parameter : options.spec->parameters) {
    if (const auto index = table.find_column(parameter.name)) layout.parameters.push_back({parameter.name, *index});
  }
}

std::vector<std::string> objective_flags(const DelimitedReader& table, const TableLayout& layout) {
  std::vector<std::string> named;
  std::vector<std::string> others;
  for (std::size_t i = 0; i < table.header().size(); ++i) {
    const Meaning meaning = meaning_of(table.header()[i]);
    const bool is_named = meaning.measure != Measure::unknown;
    if (layout.uses(i) || (!is_named && table.survey(i).numbers() <= table.survey(i).words)) continue;
    const bool is_open = !is_named || meaning.measure == Measure::merit;
    const bool lacks_unit = meaning.measure == Measure::time && meaning.unit.empty();
    (is_named ? named : others)
        .push_back(concat("--time ", quote(table.header()[i]), is_open || lacks_unit ? " --unit ns|us|ms|s" : "",
                          is_open ? " (or --maximise)" : ""));
  }
  named.insert(named.end(), others.begin(), others.end());
  named.resize(std::min(named.size(), max_suggestions));
  return named;
}

void find_other_columns(const DelimitedReader& table, const ImportOptions& options, TableLayout& layout,
                        const std::string& stated_unit) {
  if (layout.parameters.empty()) {
    throw InputError(fmt::format(
        "{}: say what the columns are with --problem, --parameters and, if there are times, --time. They are: {}",
        table.origin(), quote(join(table.header(), ", "))));
  }
  const auto own_objective = std::exchange(layout.objective, std::nullopt);
  const bool lists_winners = options.time == "none" && !table.find_column("none");
  if (!options.time.empty() && !lists_winners) {
    if (layout.uses(table.column(options.time)))
      throw InputError(fmt::format("the column {} is named twice", quote(options.time)));
    layout.objective = table.column(options.time);
  } else if (!lists_winners) {
    layout.objective = own_objective ? own_objective : certain_time(table, options, layout);
  }
  if (layout.objective && (layout.objective != own_objective || layout.reading.source.empty())) {
    layout.reading = reading_of(table.header()[*layout.objective], layout.objective == own_objective ? stated_unit : "",
                                "us", options);
  }
  if (!layout.device) layout.device = device_column(table, layout);
  for (std::size_t i = 0; i < table.header().size(); ++i) {
    if (const auto column = layout.uses(i) ? std::nullopt : OutcomeColumn::recognise(table, i))
      layout.outcomes.push_back(*column);
  }
}

}  // namespace foretune
