#include "datasets/store/merge.hpp"

#include "foretune/error.hpp"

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

void copy_series(const Store& from, const Series& source, Store& into, MergeCount& count) {
  const auto used_at = [](const Store& store, Id id) {
    return store.database().integer("SELECT used_at FROM series WHERE id = ?", {id});
  };
  std::map<Id, std::int64_t> used_before;
  into.database().query("SELECT id, used_at FROM series", {},
                        [&](const Row& row) { used_before[row.integer(0)] = row.integer(1); });
  const Series target = into.add_series(source);
  // Merging is no use of a series: which one is current must not depend on the order of merging.
  into.database().run("UPDATE series SET used_at = ? WHERE id = ?",
                      {std::max(used_before[target.id], used_at(from, source.id).value_or(0)), target.id});

  Translation<StoredProblem> problem(
      from.problems(source.kernel_id), [&](const auto& row) { return into.add_problem(target.kernel_id, row); }, from);
  Translation<Record> configuration(
      from.configurations(source.kernel_id),
      [&](const auto& row) { return into.add_configuration(target.kernel_id, row); }, from);
  Translation<Toolchain> toolchain(
      from.toolchains(), [&](const auto& row) { return into.add_toolchain(row); }, from);
  for (const auto& [architecture, by_configuration] : from.resources(source.revision_id)) {
    for (const auto& [id, launches] : by_configuration) {
      for (const Resources& used : launches)
        into.add_resources(target.revision_id, configuration(id), architecture, used);
    }
  }
  for (const StoredBinary& binary : from.binaries(source.revision_id)) into.add_binary(target.revision_id, binary);
  for (const StoredSweep& sweep : from.sweeps(source.id)) {
    const Id sweep_id = into.add_sweep(target.id, problem(sweep.problem_id), sweep.pass).id;
    for (const StoredMeasurement& row : from.measurements(sweep.id)) {
      const bool is_new = into.add_measurement(
          sweep_id, {configuration(row.configuration_id), toolchain(row.toolchain_id), row.measurement});
      ++(is_new ? count.added : count.present);
    }
    if (sweep.is_complete) into.mark_complete(sweep_id);
  }
}

}  // namespace

MergeCount merge(const Store& from, const std::vector<Series>& series, Store& into) {
  MergeCount count;
  into.database().transaction([&] {
    from.database().snapshot([&] {
      for (const Series& each : series) copy_series(from, each, into, count);
    });
  });
  return count;
}

MergeCount merge(const Store& from, Store& into) {
  std::vector<Series> all;
  for (const std::string& kernel : from.kernel_names()) {
    for (Series& each : from.series(kernel)) all.push_back(std::move(each));
  }
  return merge(from, all, into);
}

}  // namespace foretune
