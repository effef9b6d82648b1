#include <fmt/format.h>

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/storing.hpp"
#include "datasets/store/merge.hpp"
#include "predictor/base/text.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t max_listed = 20;

std::vector<std::string> names_in(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, ',')) {
      if (!trim(name).empty()) names.emplace_back(trim(name));
    }
  }
  return names;
}

Imported read_files(const ImportOptions& options, const std::string& kernel) {
  const Target target(kernel, {});
  Imported imported{{options.format, target.name, options.device, names_in(options.problem),
                     names_in(options.parameters), options.time, names_in(options.batch),
                     target.kernel ? target.kernel->spec : nullptr, options.unit, options.maximise}};
  for (const std::string& file : options.files) import_path(file, imported);
  // Only the file says that it belongs to a built-in kernel, so it is read again with that one's spec.
  if (kernel.empty() && imported.tables.size() == 1 && is_builtin_kernel(imported.tables.begin()->first))
    return read_files(options, imported.tables.begin()->first);
  return imported;
}

std::vector<StoredTable> store_or_refuse(Imported& imported, Store& store) {
  std::vector<StoredTable> stored;
  store.database().transaction([&] {
    stored = store_imported(imported, store);
    const bool is_known = std::ranges::any_of(imported.left, [](const auto& each) {
      return each.first.starts_with("the database") || each.first.ends_with("already");
    });
    if (is_known || std::ranges::any_of(stored, [](const StoredTable& table) { return table.taken > 0; })) return;
    if (imported.left.empty()) throw InputError("there is no row to import");
    const auto& [reason, rows] = *imported.left.begin();
    throw InputError(
        fmt::format("no row can be imported: {} ({}){}", reason, rows.example,
                    imported.options.spec ? ". If the table is of another kernel, name it with --kernel" : ""));
  });
  return stored;
}

ImportResult::Table understood(const StoredTable& table) {
  const Reading reading = table.readings.empty() ? Reading{{"", ""}} : table.readings.front();
  return {table.kernel,   table.device,     table.problems,
          table.taken,    table.added,      table.incomplete,
          table.fields,   table.parameters, reading.objective.name,
          reading.source, reading.unit,     reading.objective.is_maximised};
}

void add_notes(const StoredTable& table, std::set<std::string>& notes) {
  for (const Reading& reading : table.readings) {
    if (reading.is_assumed)
      notes.insert(fmt::format(
          "{} names no unit, so it is taken as {}. If that is wrong, import into a new database with --unit ns|us|ms|s",
          quote(reading.source), reading.unit == "us" ? "microseconds" : "milliseconds"));
    if (&reading != table.readings.data())
      notes.insert(fmt::format("some rows of {} give {} in {}", table.kernel, quote(reading.source), reading.unit));
  }
  if (table.incomplete > 0) {
    notes.insert(
        fmt::format("{} of the {} problems of {} on {} lack some configurations. They can be trained on, but their "
                    "best results are not taken as the optimum",
                    table.incomplete, table.problems, table.kernel, table.device));
  }
}

}  // namespace

ImportResult import_files(const ImportOptions& options, const Monitor& monitor) {
  check_options(options);
  Imported imported = read_files(options, options.kernel);
  std::vector<StoredTable> stored;
  add_to_database(options.db, [&](Store& store) { stored = store_or_refuse(imported, store); });
  for (const StoredTable& table : stored) add_notes(table, imported.notes);
  for (const std::string& text : imported.notes) monitor.note(text);

  ImportResult result{join(std::vector(imported.formats.begin(), imported.formats.end()), ", ")};
  for (const StoredTable& table : stored) {
    result.taken += table.taken;
    result.failed_runs += table.failed;
    result.added += table.added;
    result.tables.push_back(understood(table));
  }
  for (const auto& [reason, each] : imported.left) {
    result.left += each.count;
    result.reasons.push_back({reason, each.example, each.count});
    if (result.reasons.size() <= max_listed)
      monitor.note(fmt::format("left {} rows: {}. The first is {}", each.count, reason, each.example));
  }
  return result;
}

}  // namespace foretune::tuner
