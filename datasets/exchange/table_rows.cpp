// Turns the rows of a table into measurements. Every row is taken, or counted with the reason why not.
#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/layout.hpp"
#include "foretune/error.hpp"
#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/problem.hpp"

namespace foretune {
namespace {

constexpr std::string_view formula_starts = "=+-@\t\r";
// No kernel runs in less, so a table of smaller numbers is not in microseconds.
constexpr double shortest_run_us = 0.5;

class RowReader {
 public:
  RowReader(const DelimitedReader& table, Imported& into) : table_(table), into_(into) {}

  void take(const TableLayout& layout) {
    reason_.clear();
    check_shape(layout);
    Record problem = record_of(layout.problem, false);
    Record configuration = record_of(layout.parameters, true);
    Measurement measurement = measurement_of(layout);
    if (!reason_.empty()) return into_.leave(reason_, table_.place());

    const auto text = [&](std::optional<std::size_t> index) { return index ? unguarded(table_.cell(*index)) : ""; };
    const bool is_winner = measurement.outcome == Outcome::winner;
    ImportedTable& rows = into_.table(layout.kernel ? text(layout.kernel) : layout.kernel_name, text(layout.device));
    rows.add(std::move(problem), std::move(configuration), std::move(measurement), layout.reading,
             text(layout.complete) == "0" ? Coverage::partial : layout.coverage, text(layout.test) == "1");
    if (is_winner && !layout.objective) check_sole_winner(layout, rows);
  }

  void finish() const {
    if (2 * too_short_ <= timed_) return;
    throw InputError(
        fmt::format("{}: the column {} names no unit, and its times are too short for microseconds; give "
                    "--unit ns|us|ms|s",
                    table_.origin(), quote(unitless_)));
  }

 private:
  void leave(std::string reason) {
    if (reason_.empty()) reason_ = std::move(reason);
  }

  bool is_summary_row(const TableLayout& layout) const {
    std::size_t first = 0;
    while (first < table_.size() && table_.cell(first).empty()) ++first;
    if (first >= table_.header().size() || table_.survey(first).summaries == 0 || !is_summary(table_.cell(first)))
      return false;
    // "sum" and "mean" may well be the values of a field or a parameter.
    const ColumnSurvey& column = table_.survey(first);
    const bool is_alone = table_.is_last() && column.summaries == 1;
    if (!is_total(table_.cell(first))) return is_alone && !layout.uses(first);
    const auto is_empty = [&](const NamedColumn& each) { return table_.cell(each.index).empty(); };
    return is_alone || (column.words == 0 && column.numbers() > 0) || std::ranges::any_of(layout.problem, is_empty);
  }

  void check_shape(const TableLayout& layout) {
    if (is_summary_row(layout)) leave("the row sums up others");
    if (std::ranges::all_of(layout.parameters,
                            [&](const NamedColumn& each) { return table_.cell(each.index).empty(); }))
      leave("no parameter has a value");
    // Spaces cannot show which cell is missing.
    if (table_.delimiter() == ' ' && table_.size() < table_.header().size() && !table_.header().back().empty())
      leave("the row has too few cells");
  }

  std::optional<Kind> declared_kind(const std::string& name, bool is_parameter) const {
    const Spec* spec = into_.options.spec.get();
    const auto index = spec == nullptr ? std::nullopt
                       : is_parameter  ? index_named(spec->parameters, name)
                                       : index_named(spec->fields, name);
    if (!index) return std::nullopt;
    return is_parameter ? spec->parameters[*index].values.front().kind() : spec->fields[*index].kind;
  }

  Value value_of(const NamedColumn& column, bool is_parameter) {
    const std::string_view cell = table_.cell(column.index);
    const ColumnSurvey& cells = table_.survey(column.index);
    const std::optional<Kind> declared = declared_kind(column.name, is_parameter);
    if (declared ? declared == Kind::word : !cells.holds_numbers(is_parameter, table_.delimiter())) {
      if (cell.empty()) return "none";
      const Value plain = Value::parse(cell);
      return plain.kind() != Kind::word && plain.text() == cell ? plain : unguarded(cell);
    }
    // Among integers, 4,096 is one more.
    const bool is_whole = cells.integers > 0 && (table_.delimiter() == ';' || cell.find('.') == std::string_view::npos);
    Value value = table_.value(column.index, declared ? declared : is_whole ? Kind::integer : Kind::real);
    if (value.kind() != Kind::word) return value;
    if (!is_parameter && !declared) leave(fmt::format("{} is empty or not a number", quote(column.name)));
    return cell.empty() ? "none" : unguarded(cell);
  }

  // A spec says when a parameter does not apply. Without one, an empty cell is a value of its own.
  Record record_of(const std::vector<NamedColumn>& columns, bool is_parameter) {
    Record record;
    record.reserve(columns.size());
    for (const NamedColumn& column : columns) {
      if (is_spreadsheet_error(table_.cell(column.index))) leave("a cell holds a spreadsheet's error");
      if (!table_.cell(column.index).empty() || !into_.options.spec)
        record.push_back({column.name, value_of(column, is_parameter)});
    }
    return record;
  }

  std::optional<Measurement> stated_outcome(const TableLayout& layout) {
    std::optional<Measurement> stated;
    for (const OutcomeColumn& column : layout.outcomes) {
      const std::string_view cell = table_.cell(column.index);
      const auto outcome = column.outcome(cell);
      if (!outcome) leave(concat("the column ", quote(table_.header()[column.index]), " has an unknown outcome"));
      if (!outcome || outcome == Outcome::ok || (stated && outcome != Outcome::wrong_result)) continue;
      stated = {*outcome, 0, 0, cell == to_string(*outcome) ? "" : std::string(cell.substr(0, 200))};
    }
    return stated;
  }

  Measurement measurement_of(const TableLayout& layout) {
    const std::optional<Measurement> stated = stated_outcome(layout);
    if (!layout.objective && stated && stated->outcome != Outcome::winner) leave("a run that failed is no winner");
    if (!layout.objective) return {Outcome::winner};
    if (stated) return *stated;
    const Value value = table_.value(*layout.objective);
    if (value.kind() == Kind::word) return failure_of(value.word());
    if (layout.reading.is_assumed && reason_.empty() && value.real() > 0) {
      unitless_ = layout.reading.source;
      ++timed_;
      too_short_ += value.real() < shortest_run_us ? 1 : 0;
    }
    return {Outcome::ok, value.real(), parse_integer(layout.repeats ? table_.cell(*layout.repeats) : "").value_or(1)};
  }

  Measurement failure_of(const std::string& word) {
    const std::size_t digits = word.find_last_of("0123456789") + 1;
    std::string unit = lowercase(trim(word.substr(digits)));
    std::erase_if(unit, [](char c) { return std::string_view("()[]").find(c) != std::string_view::npos; });
    if (us_per_unit(unit)) {
      throw InputError(fmt::format("{}: the time is {}; put the unit in the column's name, as in time_ms",
                                   table_.place(), quote(word)));
    }
    // "1.5x", "about 0.5" and full-width digits were meant as numbers, and "error 700" was not.
    const std::size_t digit = word.find_first_of("0123456789");
    if (digit <= 1 || word.starts_with("\xEF\xBC") || (digit < digits && word.find_first_of(".,", digit) < digits))
      leave("the objective is neither a number nor the name of a failure");
    return {Outcome::failed, 0, 0, word.substr(0, 200)};
  }

  // Two configurations of one problem were probably measured, and some column says how well they did.
  void check_sole_winner(const TableLayout& layout, const ImportedTable& rows) {
    const ImportedTable::Row& row = rows.rows.back();
    const std::uint32_t first = winners_.try_emplace({&rows, row.problem}, row.configuration).first->second;
    if (first == row.configuration || !into_.options.time.empty()) return;
    const std::vector<std::string> flags = objective_flags(table_, layout);
    if (flags.empty()) return;
    throw InputError(fmt::format(
        "{}: {} has several configurations, so say which column is the objective, with one of: {}; or --time none, if "
        "every row is a winner",
        table_.place(), quote(describe(rows.problems.all()[row.problem])), join(flags, "; ")));
  }

  const DelimitedReader& table_;
  Imported& into_;
  /// Why the current row is left.
  std::string reason_;
  std::map<std::pair<const ImportedTable*, std::uint32_t>, std::uint32_t> winners_;
  std::string unitless_;
  std::size_t timed_ = 0;
  std::size_t too_short_ = 0;
};

}  // namespace

bool needs_guard(std::string_view word, bool among_numbers) {
  word.remove_prefix(std::min(word.find_first_not_of('\''), word.size()));
  if (word.empty()) return false;
  return formula_starts.find(word.front()) != std::string_view::npos ||
         (among_numbers && (read_number(word, '.') || read_number(word, ',')));
}

std::string unguarded(std::string_view cell) {
  return std::string(cell.substr(cell.starts_with('\'') && needs_guard(cell, true) ? 1 : 0));
}

void read_rows(DelimitedReader& table, const std::function<const TableLayout*()>& layout_of_row, Imported& into) {
  RowReader reader(table, into);
  for (table.rewind(); table.next();) {
    if (const TableLayout* layout = layout_of_row()) reader.take(*layout);
  }
  reader.finish();
  for (const std::string& place : table.commented_rows()) into.leave("the row is commented out", place);
}

}  // namespace foretune
