#include "datasets/store/store.hpp"

#include <algorithm>
#include <chrono>

#include "datasets/store/archive.hpp"
#include "datasets/store/schema.hpp"
#include "datasets/store/widening.hpp"
#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/device_properties.hpp"
#include "predictor/base/hash.hpp"

namespace foretune {
namespace {

// Sorted by name, so that the order of a spec's declarations does not matter.
std::string key_of(Record record) {
  std::sort(record.begin(), record.end(), [](const NamedValue& a, const NamedValue& b) { return a.name < b.name; });
  return to_json(record);
}

Cell flag(bool value) { return std::int64_t{value ? 1 : 0}; }

// Runs an INSERT that ends in a conflict clause, and returns the id of the row, old or new.
Id upsert(Database& database, const std::string& sql, const Cells& values) {
  return database.integer(sql + " RETURNING id", values).value();
}

}  // namespace

Store::Store(Database database, Database::Access access) : database_(std::move(database)) {
  prepare_schema(database_, access);
}

Store Store::read(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) throw InputError(path.string() + ": there is no such database");
  if (is_archive(path)) return {read_archive(path), Database::Access::read};
  Store store(Database(path, Database::Access::read), Database::Access::read);
  check_integrity(store.database());
  return store;
}

Store Store::write(const std::filesystem::path& path, const std::string& origin) {
  if (is_archive(path))
    throw InputError(path.string() + ": an archive cannot be changed; merge it into a database first");
  return {Database(path, Database::Access::write, origin), Database::Access::write};
}

Store Store::in_memory() { return {Database("", "the database in memory"), Database::Access::write}; }

std::vector<std::string> Store::kernel_names() const {
  std::vector<std::string> names;
  database_.query("SELECT name FROM kernels ORDER BY name", {},
                  [&](const Row& row) { names.emplace_back(row.text(0)); });
  return names;
}

std::vector<Series> Store::series(const std::string& kernel) const {
  std::vector<Series> all;
  database_.query(
      "SELECT series.id, kernel_id, revision_id, spec, source_hash, properties, cache, timer FROM series"
      " JOIN revisions ON revisions.id = revision_id JOIN kernels ON kernels.id = kernel_id JOIN devices ON devices.id "
      "= device_id"
      " WHERE kernels.name = ? ORDER BY used_at DESC, series.id DESC",
      {kernel}, [&](const Row& row) {
        const auto twin = std::find_if(all.begin(), all.end(),
                                       [&](const Series& other) { return other.revision_id == row.integer(2); });
        auto spec = twin != all.end() ? twin->spec : Spec::from_document(parse_json(row.text(3), origin()), origin());
        all.push_back({row.integer(0), row.integer(1), row.integer(2), std::move(spec), std::string(row.text(4)),
                       device_from_document(parse_json(row.text(5), origin())), std::string(row.text(6)),
                       std::string(row.text(7))});
      });
  return all;
}

std::vector<Series> Store::current_series(const std::string& kernel) const {
  std::vector<Series> current;
  for (Series& each : series(kernel)) {
    const auto supersedes = [&](const Series& other) {
      return other.device == each.device && other.cache == each.cache;
    };
    if (std::none_of(current.begin(), current.end(), supersedes)) current.push_back(std::move(each));
  }
  return current;
}

std::map<Id, StoredProblem> Store::problems(Id kernel_id) const {
  std::map<Id, StoredProblem> all;
  database_.query("SELECT id, fields, operand, is_test FROM problems WHERE kernel_id = ?", {kernel_id},
                  [&](const Row& row) {
                    all[row.integer(0)] = {parse_json(row.text(1), origin()).record(), std::string(row.text(2)),
                                           row.integer(3) != 0};
                  });
  return all;
}

std::map<Id, Record> Store::configurations(Id kernel_id) const {
  std::map<Id, Record> all;
  database_.query("SELECT id, parameters FROM configurations WHERE kernel_id = ?", {kernel_id},
                  [&](const Row& row) { all[row.integer(0)] = parse_json(row.text(1), origin()).record(); });
  return all;
}

std::map<Id, Toolchain> Store::toolchains() const {
  std::map<Id, Toolchain> all;
  database_.query("SELECT id, compiler, driver FROM toolchains", {}, [&](const Row& row) {
    all[row.integer(0)] = {std::string(row.text(1)), std::string(row.text(2))};
  });
  return all;
}

std::vector<StoredSweep> Store::sweeps(Id series_id) const {
  std::vector<StoredSweep> all;
  database_.query("SELECT id, problem_id, pass, is_complete FROM sweeps WHERE series_id = ? ORDER BY problem_id, pass",
                  {series_id}, [&](const Row& row) {
                    all.push_back({row.integer(0), row.integer(1), row.integer(2), row.integer(3) != 0});
                  });
  return all;
}

std::vector<StoredMeasurement> Store::measurements(Id sweep_id) const {
  std::vector<StoredMeasurement> all;
  database_.query(
      "SELECT configuration_id, toolchain_id, outcome_id, time_us, repeats, detail FROM measurements WHERE sweep_id = "
      "?",
      {sweep_id}, [&](const Row& row) {
        const bool is_known = static_cast<std::uint64_t>(row.integer(2)) < outcome_names.size();
        auto outcome = is_known ? static_cast<Outcome>(row.integer(2)) : Outcome::failed;
        if (outcome == Outcome::ok && !is_usable_time(row.real(3))) outcome = Outcome::failed;
        all.push_back(
            {row.integer(0), row.integer(1), {outcome, row.real(3), row.integer(4), std::string(row.text(5))}});
      });
  return all;
}

std::vector<StoredBinary> Store::binaries(Id revision_id) const {
  std::vector<StoredBinary> all;
  database_.query(
      "SELECT architecture, unit, compiler, code_hash FROM binaries WHERE revision_id = ?", {revision_id},
      [&](const Row& row) {
        all.push_back({row.integer(0), std::string(row.text(1)), std::string(row.text(2)), std::string(row.text(3))});
      });
  return all;
}

std::map<std::int64_t, std::map<Id, std::vector<Resources>>> Store::resources(Id revision_id) const {
  std::map<std::int64_t, std::map<Id, std::vector<Resources>>> all;
  database_.query(
      "SELECT architecture, configuration_id, launch, registers, static_shared_bytes FROM resources WHERE revision_id "
      "= ?",
      {revision_id}, [&](const Row& row) {
        const auto word = [&](int column) { return static_cast<std::uint32_t>(row.integer(column)); };
        all[row.integer(0)][row.integer(1)].push_back({word(2), word(3), word(4)});
      });
  return all;
}

Series Store::add_series(Series series) {
  const auto now_ms =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch());
  database_.transaction([&] {
    // An imported table keeps one revision, whose spec grows with the values that are imported.
    if (series.source_hash.empty()) {
      const std::vector<Series> earlier = this->series(series.spec->name);
      const auto imported = std::ranges::find(earlier, "", &Series::source_hash);
      if (imported != earlier.end()) series.spec = widened(*imported->spec, *series.spec);
    }
    const std::string spec = to_json(series.spec->document);
    const std::string digest = series.source_hash.empty() ? "imported" : Hash().add(spec).add(series.source_hash).hex();
    series.kernel_id =
        upsert(database_, "INSERT INTO kernels (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET name = name",
               {series.spec->name});
    series.revision_id = upsert(database_,
                                "INSERT INTO revisions (kernel_id, digest, spec, source_hash) VALUES (?, ?, ?, ?)"
                                " ON CONFLICT (kernel_id, digest) DO UPDATE SET spec = excluded.spec",
                                {series.kernel_id, digest, spec, series.source_hash});
    const Id device_id = upsert(
        database_,
        "INSERT INTO devices (properties, name) VALUES (?, ?) ON CONFLICT (properties) DO UPDATE SET name = name",
        {to_json(to_document(series.device)), series.device.name});
    const std::int64_t used_at =
        std::max<std::int64_t>(now_ms.count(), database_.integer("SELECT max(used_at) FROM series").value_or(0) + 1);
    series.id = upsert(database_,
                       "INSERT INTO series (revision_id, device_id, cache, timer, used_at) VALUES (?, ?, ?, ?, ?)"
                       " ON CONFLICT (revision_id, device_id, cache, timer) DO UPDATE SET used_at = excluded.used_at",
                       {series.revision_id, device_id, series.cache, series.timer, used_at});
  });
  return series;
}

Id Store::add_problem(Id kernel_id, const StoredProblem& problem) {
  return upsert(database_,
                "INSERT INTO problems (kernel_id, fields, operand, is_test) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (kernel_id, fields) DO UPDATE SET is_test = max(is_test, excluded.is_test)",
                {kernel_id, key_of(problem.fields), problem.operand, flag(problem.is_test)});
}

Id Store::add_configuration(Id kernel_id, const Record& parameters) {
  return upsert(database_,
                "INSERT INTO configurations (kernel_id, parameters) VALUES (?, ?) ON CONFLICT (kernel_id, parameters) "
                "DO UPDATE SET kernel_id = kernel_id",
                {kernel_id, key_of(parameters)});
}

Id Store::add_toolchain(const Toolchain& toolchain) {
  return upsert(database_,
                "INSERT INTO toolchains (compiler, driver) VALUES (?, ?) ON CONFLICT (compiler, driver) DO UPDATE SET "
                "driver = driver",
                {toolchain.compiler, toolchain.driver});
}

StoredSweep Store::add_sweep(Id series_id, Id problem_id, std::int64_t pass) {
  const Cells key = {series_id, problem_id, pass};
  database_.run("INSERT OR IGNORE INTO sweeps (series_id, problem_id, pass, is_complete) VALUES (?, ?, ?, 0)", key);
  StoredSweep sweep;
  database_.query("SELECT id, is_complete FROM sweeps WHERE series_id = ? AND problem_id = ? AND pass = ?", key,
                  [&](const Row& row) {
                    sweep = {row.integer(0), problem_id, pass, row.integer(1) != 0};
                  });
  return sweep;
}

bool Store::add_measurement(Id sweep_id, const StoredMeasurement& stored) {
  const Measurement& measurement = stored.measurement;
  const bool is_timed = measurement.outcome == Outcome::ok && is_usable_time(measurement.time_us);
  const Outcome outcome = measurement.outcome == Outcome::ok && !is_timed ? Outcome::failed : measurement.outcome;
  return database_.run("INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                       {sweep_id, stored.configuration_id, stored.toolchain_id, static_cast<std::int64_t>(outcome),
                        is_timed ? Cell(measurement.time_us) : Cell(), measurement.repeats,
                        measurement.detail.empty() ? Cell() : Cell(measurement.detail)}) > 0;
}

void Store::remove_measurement(Id sweep_id, Id configuration_id) {
  database_.run("DELETE FROM measurements WHERE sweep_id = ? AND configuration_id = ?", {sweep_id, configuration_id});
}

void Store::mark_complete(Id sweep_id, bool is_complete) {
  database_.run("UPDATE sweeps SET is_complete = ? WHERE id = ?", {flag(is_complete), sweep_id});
}

void Store::add_binary(Id revision_id, const StoredBinary& binary) {
  database_.run("INSERT OR IGNORE INTO binaries VALUES (?, ?, ?, ?, ?)",
                {revision_id, binary.architecture, binary.unit, binary.compiler, binary.code_hash});
}

void Store::add_resources(Id revision_id, Id configuration_id, std::int64_t architecture, const Resources& resources) {
  database_.run(
      "INSERT INTO resources VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET registers = max(registers, "
      "excluded.registers),"
      " static_shared_bytes = max(static_shared_bytes, excluded.static_shared_bytes)",
      {revision_id, configuration_id, architecture, std::int64_t{resources.launch}, std::int64_t{resources.registers},
       std::int64_t{resources.static_shared_bytes}});
}

}  // namespace foretune
