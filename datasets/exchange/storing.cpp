#include "datasets/exchange/storing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/declaring.hpp"
#include "datasets/store/combining.hpp"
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

Measurement combined(Rows repeats, const NamedObjective& objective) {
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
  return {Outcome::ok, objective.cost_of((times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2), runs};
}

// With one configuration for each problem there is nothing to compare a time with: the table lists winners.
bool lists_winners(const ImportedTable& table) {
  return table.rows.size() == table.problems.all().size() &&
         std::ranges::count(table.coverages, Coverage::unknown) > 0 &&
         std::ranges::all_of(table.rows, [](const auto& row) { return row.measurement.outcome == Outcome::ok; });
}

// A kernel's tables are of one kind, so all of its devices decide together.
void recognise_winners(auto& by_device, Imported& imported) {
  bool has_choices = false;
  for (const auto& [device, table] : by_device) {
    if (!table.rows.empty() && !lists_winners(table)) return;
    has_choices = has_choices || (table.problems.all().size() > 1 && table.configurations.all().size() > 1);
  }
  if (!has_choices) return;
  for (auto& [device, table] : by_device) {
    for (auto& row : table.rows) row.measurement = {Outcome::winner};
  }
  imported.notes.insert("each problem has one row, which is taken as its winner");
}

class TableWriter {
 public:
  TableWriter(Store& store, const Series& series, Imported& imported)
      : store_(store),
        series_(series),
        objective_(objective_of(series.timer)),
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
      return std::pair(row.problem, row.measurement.outcome == Outcome::winner ? -row.recency : row.configuration);
    });
    for (std::uint32_t number = 0; number < problems.size(); ++number)
      table.coverages[problems[number]] = std::max(table.coverages[problems[number]], table.coverages[number]);
    Completeness completeness(store_, series_);
    std::vector<Id> sweeps;
    for_each_run(table.rows, &ImportedTable::Row::problem, [&](Rows rows) {
      const std::uint32_t number = rows.front().problem;
      const Bound& problem = declared.problems[number];
      if (!problem.refusal.empty()) return imported_.leave(problem.refusal, describe(problem.record), rows.size());
      const Id id = store_.add_problem(series_.kernel_id, {problem.record, {}, table.test_problems.contains(number)});
      const Id sweep = store_.add_sweep(series_.id, id, 0).id;
      write_sweep(sweep, rows, declared, table.is_named);
      completeness.claim(sweep, table.coverages[number]);
      sweeps.push_back(sweep);
    });
    const std::set<Id> incomplete = completeness.settle();
    stored_.problems = sweeps.size();
    stored_.incomplete = std::ranges::count_if(sweeps, [&](Id sweep) { return incomplete.contains(sweep); });
    stored_.fields = names_of(declared.spec->fields);
    stored_.parameters = names_of(declared.spec->parameters);
    if (series_.timer != imported_winners) stored_.readings = table.readings;
    if (scattered_ > 0) {
      imported_.notes.insert(fmt::format(
          "{} measurements of {} are medians of rows that differ by more than half, such as those of {}. If another "
          "column tells those rows apart, add it to --problem or --parameters",
          scattered_, stored_.kernel, scattered_example_));
    }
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

  void check_repeats(Rows repeats, const Declared& declared, bool is_named) {
    const ImportedTable::Row* first = nullptr;
    bool is_scattered = false;
    const auto place = [&] {
      return concat(describe(declared.problems[first->problem].record), ' ',
                    describe(declared.configurations[first->configuration].record));
    };
    for (const auto& row : repeats) {
      if (row.measurement.outcome != Outcome::ok) continue;
      if (first == nullptr) first = &row;
      const auto [least, most] = std::minmax(row.measurement.time_us, first->measurement.time_us);
      is_scattered = is_scattered || most > 1.5 * least;
      if (is_named || row.file == first->file || least == most) continue;
      throw InputError(fmt::format(
          "{} and {} both measure {}, and do not name their GPU. If it is the same one, name it with --device. If "
          "not, import each file with its own --device",
          imported_.files[first->file], imported_.files[row.file], quote(place())));
    }
    if (is_scattered && scattered_++ == 0) scattered_example_ = quote(place());
  }

  void write_sweep(Id sweep, Rows rows, const Declared& declared, bool is_named) {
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
      check_repeats(repeats, declared, is_named);
      const Measurement measurement = combined(repeats, objective_);
      const bool is_winner = measurement.outcome == Outcome::winner;
      if (is_winner && !present.empty() && !present.contains(ids_[number]))
        return leave("the problem has another winner already");
      const auto old = present.try_emplace(ids_[number], measurement).first;
      const bool are_timed = old->second.outcome == Outcome::ok && measurement.outcome == Outcome::ok;
      if (!is_same_result(old->second, measurement)) {
        if (are_timed || !prevails(measurement, old->second, true))
          return leave("the database has another result for it; --device keeps the tables of two GPUs apart");
        imported_.notes.insert(fmt::format("the database had {} where these rows have {}, which replaces it",
                                           quote(to_string(old->second.outcome)),
                                           quote(to_string(measurement.outcome))));
        store_.remove_measurement(sweep, ids_[number]);
      }
      const bool is_added = store_.add_measurement(sweep, {ids_[number], toolchain_, measurement});
      stored_.added += is_added ? 1 : 0;
      stored_.taken += repeats.size();
      stored_.failed +=
          std::ranges::count_if(repeats, [](const auto& row) { return row.measurement.outcome > Outcome::winner; });
    });
  }

  Store& store_;
  const Series& series_;
  NamedObjective objective_;
  Imported& imported_;
  Id toolchain_;
  StoredTable stored_;
  std::map<std::uint32_t, Id> ids_;
  std::size_t scattered_ = 0;
  std::string scattered_example_;
};

std::string contents_of(const ImportedTable& table, const std::string& kernel) {
  const auto winners =
      std::ranges::count(table.rows, Outcome::winner, [](const auto& row) { return row.measurement.outcome; });
  if (winners > 0 && winners < std::ssize(table.rows))
    throw InputError(fmt::format("{} has rows with times and rows that are only winners", kernel));
  return winners > 0 ? imported_winners : imported_timer(table.readings.front().objective);
}

}  // namespace

std::vector<StoredTable> store_imported(Imported& imported, Store& store) {
  imported.choose_device();
  std::vector<StoredTable> stored;
  store.database().transaction([&] {
    for (auto& [kernel, by_device] : imported.tables) {
      const std::vector<Series> earlier = store.series(kernel);
      std::optional<Series> last = earlier.empty() ? std::nullopt : std::optional(earlier.front());
      if (!last || last->timer == imported_winners) recognise_winners(by_device, imported);
      for (auto& [device, table] : by_device) {
        if (table.rows.empty()) continue;
        Series series{0,
                      0,
                      0,
                      nullptr,
                      "",
                      device_among(earlier, device_named(device)),
                      to_string(CacheState::cold),
                      contents_of(table, kernel)};
        if (last) check_same_kind(*last, series, store.origin());
        const Declared declared = declare(kernel, table, imported.options, last ? last->spec.get() : nullptr);
        series.spec = declared.spec;
        last = store.add_series(series);
        stored.push_back(TableWriter(store, *last, imported).write(table, declared));
      }
    }
  });
  return stored;
}

}  // namespace foretune
