// What the columns of a table mean, and the reading of its rows.
#pragma once

#include <functional>

#include "datasets/exchange/imported.hpp"
#include "datasets/exchange/outcome_columns.hpp"

namespace foretune {

struct NamedColumn {
  std::string name;
  std::size_t index;
};

struct TableLayout {
  bool uses(std::size_t index) const;

  /// The kernel of every row, unless a column says.
  std::string kernel_name;
  std::vector<NamedColumn> problem = {};
  std::vector<NamedColumn> parameters = {};
  std::optional<std::size_t> kernel = {}, device = {}, objective = {}, repeats = {}, test = {}, complete = {};
  std::vector<OutcomeColumn> outcomes = {};
  Reading reading = {};
  Coverage coverage = Coverage::unknown;
};

/// The names that the options expect in a header, after the format's `own`.
std::vector<std::string> expected_names(const ImportOptions& options, std::vector<std::string> own);
/// Adds the columns that --problem and --parameters name, or else those that the kernel's spec declares.
void find_named_columns(const DelimitedReader& table, const ImportOptions& options, TableLayout& layout);
/// Finds the objective, the device and the outcomes among the other columns, where the format has not set them.
/// `stated_unit` is the unit that the format gives to its own objective. Throws InputError, with the flags that would
/// settle it, if that is ambiguous.
void find_other_columns(const DelimitedReader& table, const ImportOptions& options, TableLayout& layout,
                        const std::string& stated_unit = {});
/// The flags that would make each unused column the objective, for those that could be.
std::vector<std::string> objective_flags(const DelimitedReader& table, const TableLayout& layout);

/// Takes or counts every row. `layout_of_row` returns null for a row that it has counted itself.
void read_rows(DelimitedReader& table, const std::function<const TableLayout*()>& layout_of_row, Imported& into);

/// A spreadsheet would run a cell that starts with = + - or @, and change one such as 007. An apostrophe before it
/// makes it text.
bool needs_guard(std::string_view word, bool among_numbers);
std::string unguarded(std::string_view cell);

}  // namespace foretune
