// For tests of import, export and merge.
#pragma once

#include "datasets/store/store.hpp"
#include "tests/support/command.hpp"

namespace foretune::testing {

/// One text for each row of `SELECT expression FROM results`, sorted.
inline Words select_from(const Store& store, const std::string& expression) {
  Words rows;
  store.database().query("SELECT " + expression + " FROM results WHERE pass = 0 ORDER BY 1", {},
                         [&](const Row& row) { rows.emplace_back(row.text(0)); });
  return rows;
}

/// "fields parameters outcome time" for each measurement.
inline Words rows_in(const std::string& database) {
  return select_from(Store::read(database),
                     "fields || ' ' || parameters || ' ' || outcome || ' ' || printf('%.6g', time_us)");
}

/// For each sweep, in the order of importing, 1 if it is complete and else 0.
inline std::string completeness_in(const std::string& database) {
  std::string flags;
  Store::read(database).database().query("SELECT is_complete FROM sweeps ORDER BY id", {},
                                         [&](const Row& row) { flags += row.text(0); });
  return flags;
}

inline std::int64_t rows_left_for(const Document& report, const std::string& reason) {
  for (const Document& each : report["reasons"].items()) {
    if (each["reason"].text().find(reason) != std::string::npos) return each["rows"].integer();
  }
  return 0;
}

/// Tables with the field `n` and the parameter `block`, in a folder of their own.
struct Tables {
  Words command(const std::string& text, const Words& more = {}, const std::string& database = "a.db") const {
    return Words{"import", folder.write("t.csv", text), "--db", folder / database, "--problem", "n", "--parameters",
                 "block"} +
           more;
  }
  /// The value of `block` and the time or else the outcome of each row, in a new database.
  std::string read(const std::string& text, const Words& more = {}) const {
    std::filesystem::remove(folder / "a.db");
    report = json_of(command(text, more));
    return join(
        select_from(
            Store::read(folder / "a.db"),
            "json_extract(parameters, '$.block') || ' ' || iif(outcome = 'ok', printf('%.6g', time_us), outcome)"),
        "; ");
  }

  Folder folder;
  mutable Document report;
};

}  // namespace foretune::testing
