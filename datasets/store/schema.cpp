#include "datasets/store/schema.hpp"

#include <fmt/core.h>

#include "datasets/measurement.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::int64_t application_id = 0x4654554E;  // "FTUN"

// docs/formats.md explains the tables.
constexpr const char* tables = R"sql(
CREATE TABLE kernels (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE devices (id INTEGER PRIMARY KEY, properties TEXT NOT NULL UNIQUE, name TEXT NOT NULL);
CREATE TABLE outcomes (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE revisions (
  id INTEGER PRIMARY KEY, kernel_id INTEGER NOT NULL REFERENCES kernels, digest TEXT NOT NULL,
  spec TEXT NOT NULL, source_hash TEXT NOT NULL, UNIQUE (kernel_id, digest));
CREATE TABLE problems (
  id INTEGER PRIMARY KEY, kernel_id INTEGER NOT NULL REFERENCES kernels, fields TEXT NOT NULL,
  operand TEXT NOT NULL, is_test INTEGER NOT NULL, UNIQUE (kernel_id, fields));
CREATE TABLE configurations (
  id INTEGER PRIMARY KEY, kernel_id INTEGER NOT NULL REFERENCES kernels, parameters TEXT NOT NULL,
  UNIQUE (kernel_id, parameters));
CREATE TABLE series (
  id INTEGER PRIMARY KEY, revision_id INTEGER NOT NULL REFERENCES revisions,
  device_id INTEGER NOT NULL REFERENCES devices, cache TEXT NOT NULL, timer TEXT NOT NULL,
  used_at INTEGER NOT NULL, UNIQUE (revision_id, device_id, cache, timer));
CREATE TABLE toolchains (id INTEGER PRIMARY KEY, compiler TEXT NOT NULL, driver TEXT NOT NULL, UNIQUE (compiler, driver));
CREATE TABLE sweeps (
  id INTEGER PRIMARY KEY, series_id INTEGER NOT NULL REFERENCES series, problem_id INTEGER NOT NULL REFERENCES problems,
  pass INTEGER NOT NULL, is_complete INTEGER NOT NULL, UNIQUE (series_id, problem_id, pass));
CREATE TABLE measurements (
  sweep_id INTEGER NOT NULL REFERENCES sweeps, configuration_id INTEGER NOT NULL REFERENCES configurations,
  toolchain_id INTEGER NOT NULL REFERENCES toolchains, outcome_id INTEGER NOT NULL REFERENCES outcomes,
  time_us REAL CHECK (time_us > 0), repeats INTEGER NOT NULL, detail TEXT,
  PRIMARY KEY (sweep_id, configuration_id)) WITHOUT ROWID;
CREATE TABLE binaries (
  revision_id INTEGER NOT NULL REFERENCES revisions, architecture INTEGER NOT NULL, unit TEXT NOT NULL,
  compiler TEXT NOT NULL, code_hash TEXT NOT NULL,
  PRIMARY KEY (revision_id, architecture, unit, compiler)) WITHOUT ROWID;
CREATE TABLE resources (
  revision_id INTEGER NOT NULL REFERENCES revisions, configuration_id INTEGER NOT NULL REFERENCES configurations,
  architecture INTEGER NOT NULL, launch INTEGER NOT NULL, registers INTEGER NOT NULL, static_shared_bytes INTEGER NOT NULL,
  PRIMARY KEY (revision_id, configuration_id, architecture, launch)) WITHOUT ROWID;
CREATE VIEW results AS
  SELECT kernels.name AS kernel, devices.name AS device, revisions.digest AS revision, cache, timer, fields, is_test,
         pass, parameters, outcomes.name AS outcome, time_us, repeats, detail, compiler, driver
  FROM measurements
  JOIN sweeps ON sweeps.id = sweep_id JOIN series ON series.id = series_id JOIN revisions ON revisions.id = revision_id
  JOIN kernels ON kernels.id = revisions.kernel_id JOIN devices ON devices.id = device_id
  JOIN problems ON problems.id = problem_id JOIN configurations ON configurations.id = configuration_id
  JOIN outcomes ON outcomes.id = outcome_id JOIN toolchains ON toolchains.id = toolchain_id;
)sql";

// SQLite keeps no checksums, but it can compare a table with its indexes. These hold a second copy of every column that
// no other index has, so a changed byte shows, while any program that writes through SQLite keeps both copies alike.
constexpr std::array<std::pair<const char*, const char*>, 9> second_copies = {{
    {"devices", "name"},
    {"outcomes", "name"},
    {"revisions", "source_hash, spec"},
    {"problems", "id, operand, is_test"},
    {"series", "used_at"},
    {"sweeps", "id, is_complete"},
    {"measurements", "sweep_id, configuration_id, toolchain_id, outcome_id, time_us, repeats, detail"},
    {"binaries", "code_hash"},
    {"resources", "registers, static_shared_bytes"},
}};

bool is_empty(const Database& database) { return database.integer("SELECT count(*) FROM sqlite_master") == 0; }

void create(Database& database) {
  database.run_script(tables);
  for (const auto& [table, columns] : second_copies)
    database.run_script(fmt::format("CREATE INDEX {0}_copy ON {0} ({1})", table, columns).c_str());
  for (std::size_t id = 0; id < outcome_names.size(); ++id) {
    database.run("INSERT INTO outcomes VALUES (?, ?)", {static_cast<std::int64_t>(id), std::string(outcome_names[id])});
  }
  database.run_script(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, database_format_version)
          .c_str());
}

}  // namespace

void prepare_schema(Database& database, Database::Access access) {
  if (access == Database::Access::write && is_empty(database)) {
    database.transaction([&] {
      if (is_empty(database)) create(database);  // another process may have been quicker
    });
  }
  if (database.integer("PRAGMA application_id") != application_id) {
    throw InputError(database.origin() + (is_empty(database) ? ": the database is empty"
                                                             : ": an SQLite database, but not one of foretune's"));
  }
  if (const std::int64_t version = database.integer("PRAGMA user_version").value_or(0);
      version > database_format_version) {
    throw InputError(fmt::format(
        "{}: the database has format version {} and comes from a newer foretune; this one reads up to version {}",
        database.origin(), version, database_format_version));
  }
}

void check_integrity(const Database& database) {
  database.query("PRAGMA integrity_check(1)", {}, [&](const Row& row) {
    if (row.text(0) != "ok")
      throw InputError(fmt::format("{}: the database is damaged: {}", database.origin(), quote(row.text(0))));
  });
}

void drop_second_copies(Database& database) {
  for (const auto& each : second_copies) database.run_script(fmt::format("DROP INDEX {}_copy", each.first).c_str());
}

}  // namespace foretune
