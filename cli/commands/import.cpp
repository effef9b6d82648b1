#include <fmt/core.h>
#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/storing.hpp"
#include "datasets/store/merge.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_listed = 20;

std::vector<std::string> names_in(const std::string& list) {
  std::vector<std::string> names;
  for (const std::string_view name : split(list, ',')) {
    if (!trim(name).empty()) names.emplace_back(trim(name));
  }
  return names;
}

Imported read_files(const Arguments& arguments, const std::string& kernel) {
  Arguments named = arguments;
  named.kernel = kernel;
  const Target target = kernel.empty() ? Target{} : find_target(named);
  Imported imported{{arguments.format, target.name, arguments.device, names_in(arguments.problem_columns),
                     names_in(arguments.parameter_columns), arguments.time_column, names_in(arguments.batch_columns),
                     target.kernel ? target.kernel->spec : nullptr}};
  for (const std::string& file : arguments.words) import_path(file, imported);
  // Only the file says that it belongs to a built-in kernel, so it is read again with that one's spec.
  if (kernel.empty() && imported.tables.size() == 1 && is_builtin_kernel(imported.tables.begin()->first))
    return read_files(arguments, imported.tables.begin()->first);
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

}  // namespace

void import_command(const Arguments& arguments) {
  Imported imported = read_files(arguments, arguments.kernel);
  // A new database is made in memory first, so that a table which is refused leaves no file.
  const bool is_new = !std::filesystem::exists(arguments.db);
  Store store = is_new ? Store::in_memory() : Store::write(arguments.db);
  const std::vector<StoredTable> stored = store_or_refuse(imported, store);
  if (is_new) {
    Store file = Store::write(arguments.db);
    merge(store, file);
  }
  for (const std::string& text : imported.notes) note(text);

  StoredTable total;
  Document::Array tables;
  std::vector<std::vector<std::string>> rows = {{"kernel", "device", "problems", "rows"}};
  for (const StoredTable& table : stored) {
    total.taken += table.taken;
    total.failed += table.failed;
    total.added += table.added;
    tables.push_back(Document::table({{"kernel", table.kernel},
                                      {"device", table.device},
                                      {"problems", table.problems},
                                      {"taken", table.taken},
                                      {"added", table.added}}));
    rows.push_back({table.kernel, table.device, concat(table.problems), concat(table.taken)});
  }
  std::size_t left = 0;
  Document::Array reasons;
  for (const auto& [reason, each] : imported.left) {
    left += each.count;
    reasons.push_back(Document::table({{"reason", reason}, {"rows", each.count}, {"example", each.example}}));
    if (reasons.size() <= max_listed)
      note(fmt::format("left {} rows: {}. The first is {}", each.count, reason, each.example));
  }
  const std::string formats = join(std::vector(imported.formats.begin(), imported.formats.end()), ", ");
  if (arguments.json) {
    return print_json(Document::table({{"format", formats},
                                       {"taken", total.taken},
                                       {"failed_runs", total.failed},
                                       {"added", total.added},
                                       {"left", left},
                                       {"reasons", reasons},
                                       {"tables", tables}}));
  }
  print_table(rows, 2);
  fmt::print("took {} rows of {} ({} of them failed runs) and left {}; {} measurements are new to {}\n", total.taken,
             formats, total.failed, left, total.added, arguments.db);
}

}  // namespace foretune
