#include "datasets/store/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "datasets/objective.hpp"
#include "datasets/store/combining.hpp"
#include "datasets/store/vendor_times.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Translates the ids of one table, copying each row when it is first needed.
template <typename Stored>
class Translation {
 public:
  Translation(std::map<Id, Stored> rows, std::function<Id(const Stored&)> add, const Store& from)
      : rows_(std::move(rows)), add_(std::move(add)), from_(from) {}

  Id operator()(Id id) {
    if (const auto known = ids_.find(id); known != ids_.end()) return known->second;
    if (!rows_.contains(id))
      throw InputError(from_.origin() + ": the database is damaged: a row refers to one that is missing");
    return ids_[id] = add_(rows_[id]);
  }

 private:
  std::map<Id, Stored> rows_;
  std::function<Id(const Stored&)> add_;
  const Store& from_;
  std::map<Id, Id> ids_;
};

std::vector<Series> all_series(const Store& store) {
  std::vector<Series> all;
  for (const std::string& kernel : store.kernel_names()) {
    for (Series& each : store.series(kernel)) all.push_back(std::move(each));
  }
  return all;
}

std::string result_text(const Measurement& measurement, const Series& series) {
  if (measurement.outcome != Outcome::ok) return std::string(to_string(measurement.outcome));
  return fmt::format("{:.6g}", objective_of(series.timer).value_of(measurement.time_us));
}

class Merger {
 public:
  explicit Merger(Store& into) : into_(into) {}

  void add(const Store& from, const std::vector<Series>& series) {
    // What a database holds side by side stays so, even if it would be refused now.
    std::map<std::string, std::vector<Series>> present;
    for (const Series& each : series) {
      if (!present.contains(each.spec->name)) present[each.spec->name] = into_.series(each.spec->name);
    }
    from.database().snapshot([&] {
      for (const Series& each : series) copy_series(from, each, present[each.spec->name]);
    });
  }

  MergeCount finish() {
    for (auto& [id, completeness] : completeness_) completeness.settle();
    return count_;
  }

 private:
  // Merging is no use of a series: which one is current must not depend on the order of merging.
  Series add_series(const Store& from, Series series, const std::vector<Series>& present) {
    const auto is_same_kind = [&](const Series& each) { return each.timer == series.timer; };
    if (!present.empty() && std::ranges::none_of(present, is_same_kind))
      check_same_kind(present.front(), series, into_.origin());
    if (series.timer.starts_with("imported")) series.device = device_among(present, series.device);
    const auto used_at = from.database().integer("SELECT used_at FROM series WHERE id = ?", {series.id});
    std::map<Id, std::int64_t> used_before;
    into_.database().query("SELECT id, used_at FROM series", {},
                           [&](const Row& row) { used_before[row.integer(0)] = row.integer(1); });
    series = into_.add_series(series);
    into_.database().run("UPDATE series SET used_at = ? WHERE id = ?",
                         {std::max(used_before[series.id], used_at.value_or(0)), series.id});
    return series;
  }

  void copy_series(const Store& from, const Series& source, const std::vector<Series>& present) {
    const Series target = add_series(from, source, present);
    Translation<StoredProblem> problem(
        from.problems(source.kernel_id), [&](const auto& row) { return into_.add_problem(target.kernel_id, row); },
        from);
    Translation<Record> configuration(
        from.configurations(source.kernel_id),
        [&](const auto& row) { return into_.add_configuration(target.kernel_id, row); }, from);
    Translation<Toolchain> toolchain(
        from.toolchains(), [&](const auto& row) { return into_.add_toolchain(row); }, from);
    for (const auto& [architecture, by_configuration] : from.resources(source.revision_id)) {
      for (const auto& [id, launches] : by_configuration) {
        for (const Resources& used : launches)
          into_.add_resources(target.revision_id, configuration(id), architecture, used);
      }
    }
    for (const StoredBinary& binary : from.binaries(source.revision_id)) into_.add_binary(target.revision_id, binary);
    for (const auto& [id, time] : vendor_times(from, source)) add_vendor_time(into_, target.id, problem(id), time);

    const bool is_imported = source.timer.starts_with("imported");
    auto coverages = is_imported ? Completeness::of(from, source) : std::map<Id, Coverage>();
    if (is_imported) completeness_.try_emplace(target.id, into_, target);
    for (const StoredSweep& sweep : from.sweeps(source.id)) {
      const Id sweep_id = into_.add_sweep(target.id, problem(sweep.problem_id), sweep.pass).id;
      std::vector<StoredMeasurement> rows = from.measurements(sweep.id);
      for (StoredMeasurement& row : rows) {
        row.configuration_id = configuration(row.configuration_id);
        row.toolchain_id = toolchain(row.toolchain_id);
      }
      add_rows(target, sweep_id, rows);
      if (is_imported) completeness_.at(target.id).claim(sweep_id, coverages[sweep.id]);
      if (!is_imported && sweep.is_complete) into_.mark_complete(sweep_id);
    }
  }

  std::string text_of(const char* sql, Id id) const {
    std::string text;
    into_.database().query(sql, {id}, [&](const Row& row) { text = row.text(0); });
    return text;
  }

  std::string parameters_of(const StoredMeasurement& row) const {
    return text_of("SELECT parameters FROM configurations WHERE id = ?", row.configuration_id);
  }

  void add_rows(const Series& series, Id sweep_id, const std::vector<StoredMeasurement>& rows) {
    std::map<Id, StoredMeasurement> present;
    for (StoredMeasurement& row : into_.measurements(sweep_id)) present[row.configuration_id] = std::move(row);
    for (const StoredMeasurement& row : rows) {
      auto old = present.find(row.configuration_id);
      // A problem has one winner.
      const bool is_rival = old == present.end() && !present.empty() && row.measurement.outcome == Outcome::winner;
      if (is_rival) old = present.begin();
      ++(old == present.end() ? count_.added : count_.present);
      if (old != present.end()) {
        if (!is_rival && is_same_result(old->second.measurement, row.measurement)) continue;
        const bool replaces = is_rival ? parameters_of(row) < parameters_of(old->second)
                                       : prevails(row.measurement, old->second.measurement, series.source_hash.empty());
        add_conflict(series, sweep_id, replaces ? row : old->second, replaces ? old->second : row);
        if (!replaces) continue;
        into_.remove_measurement(sweep_id, old->first);
      }
      into_.add_measurement(sweep_id, row);
    }
  }

  void add_conflict(const Series& series, Id sweep_id, const StoredMeasurement& kept,
                    const StoredMeasurement& dropped) {
    if (count_.conflicts++ > 0) return;
    const bool are_winners = kept.configuration_id != dropped.configuration_id;
    count_.conflict = fmt::format(
        "{} on {}, {} {}: {} is kept, and not {}", series.spec->name, series.device.name,
        text_of("SELECT fields FROM sweeps JOIN problems ON problems.id = problem_id WHERE sweeps.id = ?", sweep_id),
        parameters_of(kept), result_text(kept.measurement, series),
        are_winners ? parameters_of(dropped) : result_text(dropped.measurement, series));
  }

  Store& into_;
  MergeCount count_;
  std::map<Id, Completeness> completeness_;
};

MergeCount merged(Store& into, const std::function<void(Merger&)>& add) {
  MergeCount count;
  into.database().transaction([&] {
    Merger merger(into);
    add(merger);
    count = merger.finish();
  });
  return count;
}

}  // namespace

MergeCount merge(const Store& from, const std::vector<Series>& series, Store& into) {
  return merged(into, [&](Merger& merger) { merger.add(from, series); });
}

MergeCount merge(const Store& from, Store& into) { return merge(from, all_series(from), into); }

MergeCount merge(std::span<const std::filesystem::path> files, Store& into) {
  return merged(into, [&](Merger& merger) {
    for (const std::filesystem::path& file : files) {
      const Store from = Store::read(file);
      merger.add(from, all_series(from));
    }
  });
}

void add_to_database(const std::filesystem::path& file, const std::function<void(Store&)>& add) {
  const auto add_to = [&](const std::filesystem::path& path) {
    Store store = Store::write(path, file.string());
    add(store);
  };
  if (std::filesystem::exists(file)) return add_to(file);
  const std::string partial = concat(file.string(), ".new-", std::random_device{}());
  std::error_code error;
  try {
    add_to(partial);
    std::filesystem::create_hard_link(partial, file, error);  // unlike a rename, this never replaces a file
    if (error) {
      Store other = Store::write(file);  // it has appeared meanwhile
      merge(Store::read(partial), other);
    }
  } catch (...) {
    std::filesystem::remove(partial, error);
    throw;
  }
  std::filesystem::remove(partial);
}

}  // namespace foretune
