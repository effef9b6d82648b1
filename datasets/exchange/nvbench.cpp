// nvbench's CSV. A row is one state of one benchmark: its axes, `Skipped`, and then its summaries. A column is added
// when it is first needed, so the axes of later benchmarks stand among the summaries of the first.
#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/layout.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using States = std::vector<std::vector<std::string>>;

// nvbench does not say which axes are tuned. CUB marks the others with {ct} or {io}, and else only the name can tell.
bool is_tuned(const std::string& name) {
  std::string key = lowercase(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key.find('{') == std::string::npos &&
         std::ranges::any_of(std::array{"thread", "block", "warp", "tile", "unroll", "stages", "vectorwidth",
                                        "gridsize", "cgsize", "algo", "variant", "impl", "policy"},
                             [&](const char* part) { return key.find(part) != std::string::npos; });
}

// A summary has its unit in brackets, but for a few counts. "(pow2)" repeats an axis.
bool may_be_axis(const std::string& name) {
  const std::string key = column_key(name);
  return !key.empty() && !key.ends_with(')') &&
         std::ranges::count(
             std::array{"benchmark", "device", "device_name", "skipped", "samples", "noise", "batch", "bwutil"}, key) ==
             0;
}

// After `Skipped`, a column is an axis if it tells apart rows that the axes before it do not. So is one with a single
// value that the file's first state lacks, or else two runs that differ only there would be averaged.
std::vector<NamedColumn> axes_of(const DelimitedReader& table, const States& rows, const States::value_type& first) {
  std::vector<NamedColumn> axes;
  std::vector<std::size_t> groups(rows.size());
  std::size_t count = 1;
  const std::size_t skipped = table.column("Skipped");
  const bool is_reordered = table.column("Benchmark") > skipped;
  const std::size_t device = table.find_column("Device").value_or(skipped);
  for (std::size_t i = 0; i < table.header().size(); ++i) {
    const auto is_empty = [&](const auto& row) { return row[i].empty(); };
    if (i != device && (!may_be_axis(table.header()[i]) || std::ranges::any_of(rows, is_empty))) continue;
    std::map<std::pair<std::size_t, std::string_view>, std::size_t> finer;
    for (std::size_t row = 0; row < rows.size(); ++row)
      groups[row] = finer.try_emplace({groups[row], rows[row][i]}, finer.size()).first->second;
    const bool is_fixed =
        first[i].empty() && std::ranges::all_of(rows, [&](const auto& row) { return row[i] == rows.front()[i]; });
    if (i != device && (i < skipped || is_reordered || is_fixed || finer.size() > count) &&
        !index_named(axes, table.header()[i]))
      axes.push_back({table.header()[i], i});
    count = finer.size();
  }
  return axes;
}

TableLayout layout_of(const DelimitedReader& table, const std::string& kernel, const States& rows,
                      const States::value_type& first, Imported& into) {
  const ImportOptions& options = into.options;
  TableLayout layout{kernel};
  const std::vector<NamedColumn> axes = axes_of(table, rows, first);
  const auto named = [&](const std::string& name) {
    const auto axis = std::ranges::find(axes, column_key(name), [](const auto& each) { return column_key(each.name); });
    return NamedColumn{name, axis != axes.end() ? axis->index : table.column(name)};
  };
  for (const std::string& name : options.problem) layout.problem.push_back(named(name));
  for (const std::string& name : options.parameters) layout.parameters.push_back(named(name));
  const bool is_bare = options.problem.empty() && options.parameters.empty();
  if (is_bare && options.spec) find_named_columns(table, options, layout);
  for (const NamedColumn& axis : axes) {
    if (layout.uses(axis.index) || options.spec || (!options.problem.empty() && !options.parameters.empty())) continue;
    ((is_bare ? is_tuned(axis.name) : options.parameters.empty()) ? layout.parameters : layout.problem).push_back(axis);
  }
  if (is_bare && !options.spec)
    into.notes.insert("nvbench does not say which axes are tuned, so their names decided; --parameters overrules that");
  if (layout.parameters.empty()) layout.parameters.push_back({"Benchmark", table.column("Benchmark")});
  for (const char* name : {"CPU Time (sec)", "Batch GPU (sec)", "GPU Time (sec)"}) {
    for (std::size_t i = 0; i < table.header().size(); ++i) {
      if (column_key(table.header()[i]) == column_key(name) &&
          (!layout.objective || std::ranges::any_of(rows, [&](const auto& row) { return !row[i].empty(); })))
        layout.objective = i;
    }
  }
  find_other_columns(table, options, layout);
  return layout;
}

}  // namespace

bool is_nvbench(const InputFile& source) { return source.has_line_with({"benchmark", "device", "skipped", "(sec)"}); }

void import_nvbench(const InputFile& source, Imported& into) {
  const ImportOptions& options = into.options;
  DelimitedReader table(source.text(), source.origin, expected_names(options, {"Benchmark", "Device Name", "Skipped"}));
  // Each benchmark is a kernel, unless the options make it a field or a parameter.
  const std::size_t benchmark = table.column("Benchmark");
  const bool is_one_kernel = std::ranges::count(expected_names(options, {}), "benchmark", column_key) > 0;
  const auto name = [&] { return std::string(is_one_kernel ? "" : table.cell(benchmark)); };
  std::map<std::string, States> benchmarks;
  States::value_type first;
  while (table.next()) {
    auto& row = benchmarks[name()].emplace_back();
    for (std::size_t i = 0; i < table.header().size(); ++i) row.emplace_back(table.cell(i));
    if (first.empty()) first = row;
  }
  std::erase_if(benchmarks, [](const auto& each) { return is_total(each.first); });
  const bool is_chosen = benchmarks.size() > 1 && !options.kernel.empty();
  if (is_chosen && !benchmarks.contains(options.kernel)) {
    std::vector<std::string> names;
    names.reserve(benchmarks.size());
    for (const auto& each : benchmarks) names.push_back(each.first);
    throw InputError(
        fmt::format("{} has several benchmarks: {}. Name one with --kernel, or give --parameters Benchmark",
                    source.origin, join(names, ", ")));
  }
  std::map<std::string, TableLayout> layouts;
  for (const auto& [each, rows] : benchmarks) {
    const bool is_described = benchmarks.size() == 1 && !options.parameters.empty();
    if (!is_chosen || each == options.kernel)
      layouts.emplace(
          each, layout_of(table, is_described || each.empty() ? stem_of(source.origin) : each, rows, first, into));
  }
  read_rows(
      table,
      [&]() -> const TableLayout* {
        const auto layout = layouts.find(name());
        if (layout != layouts.end()) return &layout->second;
        into.leave(is_total(name()) ? "the row sums up others" : "--kernel names another benchmark", table.place());
        return nullptr;
      },
      into);
}

}  // namespace foretune
