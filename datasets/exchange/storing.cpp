#include "datasets/exchange/storing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/declaring.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Rows = std::span<const ImportedTable::Row>;

Device device_named(const std::string& name) {
  Device device = Device::find(name).value_or(Device{});
  device.name = name;
  return device;
}

// Consecutive rows with the same key.
template <typename Key, typename Visit>
void for_each_run(Rows rows, Key key, Visit visit) {
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = std::find_if(first, rows.end(), [&](const auto& row) { return row.*key != (*first).*key; });
    visit(Rows(first, end));
    first = end;
  }
}

Measurement combined(Rows repeats) {
  std::vector<double> times;
  std::int64_t runs = 0;
  for (const auto& row : repeats) {
    if (row.measurement.outcome == Outcome::wrong_result) return row.measurement;
    if (row.measurement.outcome != Outcome::ok) continue;
    times.push_back(row.measurement.time_us);
    runs += std::clamp<std::int64_t>(row.measurement.repeats, 1, 1 << 30);
  }
  if (times.empty()) return repeats.front().measurement;
  std::ranges::sort(times);
  return {Outcome::ok, (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2, runs};
}

// With one configuration for each problem there is nothing to compare a time with: the table lists winners.
void recognise_winners(ImportedTable& table, Imported& imported) {
  if (table.problems.all().size() < 2 || table.rows.size() != table.problems.all().size() ||
      table.configurations.all().size() < 2)
    return;
  if (!std::ranges::all_of(table.rows, [](const auto& row) { return row.measurement.outcome == Outcome::ok; })) return;
  for (auto& row : table.rows) row.measurement = {Outcome::winner};
  imported.notes.insert("each problem has one row, which is taken as its winner");
}

class TableWriter {
 public:
  TableWriter(Store& store, const Series& series, Imported& imported)
      : store_(store),
        series_(series),
        imported_(imported),
        toolchain_(store.add_toolchain({"imported", ""})),
        stored_{series.spec->name, series.device.name} {}

  StoredTable write(ImportedTable& table, const Declared& declared) {
    // Spellings of one problem or configuration get the first one's number.
    std::vector<std::uint32_t> problems = first_alike(declared.problems);
    std::vector<std::uint32_t> configurations = first_alike(declared.configurations);
    for (auto& row : table.rows) {
      row.problem = problems[row.problem];
      row.configuration = configurations[row.configuration];
    }
    std::ranges::stable_sort(table.rows, {}, [](const auto& row) {
      return std::pair(row.problem, row.measurement.outcome == Outcome::winner ? 0 : row.configuration);
    });
    for_each_run(table.rows, &ImportedTable::Row::problem, [&](Rows rows) {
      const std::uint32_t number = rows.front().problem;
      const Bound& problem = declared.problems[number];
      if (!problem.refusal.empty()) return imported_.leave(problem.refusal, describe(problem.record), rows.size());
      const Id id = store_.add_problem(series_.kernel_id, {problem.record, {}, table.test_problems.contains(number)});
      const Id sweep = store_.add_sweep(series_.id, id, 0).id;
      write_sweep(sweep, rows, declared);
      if (!table.unfinished_problems.contains(number)) store_.mark_complete(sweep);
      ++stored_.problems;
    });
    return stored_;
  }

 private:
  static std::vector<std::uint32_t> first_alike(const std::vector<Bound>& all) {
    std::map<std::string, std::uint32_t> firsts;
    std::vector<std::uint32_t> numbers;
    numbers.reserve(all.size());
    for (const Bound& each : all)
      numbers.push_back(firsts.try_emplace(Document(each.record).encode(), numbers.size()).first->second);
    return numbers;
  }

  void write_sweep(Id sweep, Rows rows, const Declared& declared) {
    std::map<Id, Measurement> present;
    for (StoredMeasurement& row : store_.measurements(sweep))
      present[row.configuration_id] = std::move(row.measurement);
    for_each_run(rows, &ImportedTable::Row::configuration, [&](Rows repeats) {
      const auto leave = [&](const std::string& reason) {
        imported_.leave(reason, describe(declared.problems[rows.front().problem].record), repeats.size());
      };
      const std::uint32_t number = repeats.front().configuration;
      const Bound& configuration = declared.configurations[number];
      if (!configuration.refusal.empty()) return leave(configuration.refusal);
      if (!ids_.contains(number)) ids_[number] = store_.add_configuration(series_.kernel_id, configuration.record);
      const Measurement measurement = combined(repeats);
      const bool is_winner = measurement.outcome == Outcome::winner;
      if (is_winner && !present.empty() && !present.contains(ids_[number]))
        return leave("the problem has another winner already");
      const auto [old, is_new] = present.try_emplace(ids_[number], measurement);
      if (std::abs(old->second.time_us - measurement.time_us) > 1e-9 * measurement.time_us)
        return leave("the database has another result for it; --device keeps the tables of two GPUs apart");
      if (is_new) store_.add_measurement(sweep, {ids_[number], toolchain_, measurement});
      stored_.added += is_new ? 1 : 0;
      stored_.taken += repeats.size();
      stored_.failed +=
          std::ranges::count_if(repeats, [](const auto& row) { return row.measurement.outcome > Outcome::winner; });
    });
  }

  Store& store_;
  const Series& series_;
  Imported& imported_;
  Id toolchain_;
  StoredTable stored_;
  std::map<std::uint32_t, Id> ids_;
};

// An imported series has no timer, so that column says what it holds.
std::string contents_of(const ImportedTable& table, const std::string& kernel) {
  const auto winners =
      std::ranges::count(table.rows, Outcome::winner, [](const auto& row) { return row.measurement.outcome; });
  if (winners > 0 && winners < std::ssize(table.rows))
    throw InputError(fmt::format("{} has rows with times and rows that are only winners", kernel));
  return winners > 0 ? "imported winners" : "imported times";
}

}  // namespace

std::vector<StoredTable> store_imported(Imported& imported, Store& store) {
  std::vector<StoredTable> stored;
  store.database().transaction([&] {
    for (auto& [kernel, by_device] : imported.tables) {
      const std::vector<Series> earlier = store.series(kernel);
      std::optional<Series> last = earlier.empty() ? std::nullopt : std::optional(earlier.front());
      for (auto& [device, table] : by_device) {
        if (!last || last->timer != "imported times") recognise_winners(table, imported);
        const std::string contents = contents_of(table, kernel);
        if (last && last->timer != contents) {
          throw InputError(fmt::format(
              "{} has {} of {} already, which cannot be mixed with {}; give another --kernel or --db", store.origin(),
              last->source_hash.empty() ? last->timer : "its own measurements", kernel, contents));
        }
        const Declared declared = declare(kernel, table, imported.options, last ? last->spec.get() : nullptr);
        last =
            store.add_series({0, 0, 0, declared.spec, "", device_named(device), to_string(CacheState::cold), contents});
        stored.push_back(TableWriter(store, *last, imported).write(table, declared));
      }
    }
  });
  return stored;
}

}  // namespace foretune
