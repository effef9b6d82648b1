// The measurements of any number of kernels on any number of devices, in one SQLite file.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "datasets/measurement.hpp"
#include "datasets/store/sqlite.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

using Id = std::int64_t;

/// Measurements that may be compared: one revision of a kernel (its spec and sources), on one device, with one state
/// of the cache and one timer.
struct Series {
  Id id = 0;
  Id kernel_id = 0;
  Id revision_id = 0;
  std::shared_ptr<const Spec> spec;
  /// Empty for an imported table.
  std::string source_hash;
  Device device;
  std::string cache;
  std::string timer;
};

struct StoredProblem {
  Record fields;
  std::string operand;
  bool is_test = false;
};

/// One pass over one problem's configurations. Test problems get a second, independent pass.
struct StoredSweep {
  Id id = 0;
  Id problem_id = 0;
  std::int64_t pass = 0;
  bool is_complete = false;
};

struct StoredMeasurement {
  Id configuration_id = 0;
  Id toolchain_id = 0;
  Measurement measurement;
};

struct Toolchain {
  std::string compiler;
  std::string driver;
};

struct StoredBinary {
  std::int64_t architecture = 0;
  std::string unit;
  std::string compiler;
  std::string code_hash;
};

class Store {
 public:
  /// A database, or an archive of one.
  static Store read(const std::filesystem::path& path);
  /// A database, which is created if it is missing. Messages call it `origin`, if that is given.
  static Store write(const std::filesystem::path& path, const std::string& origin = {});
  static Store in_memory();

  const std::string& origin() const { return database_.origin(); }
  Database& database() { return database_; }
  const Database& database() const { return database_; }

  std::vector<std::string> kernel_names() const;
  /// The one used last comes first.
  std::vector<Series> series(const std::string& kernel) const;
  /// For each device and state of the cache, the series used last.
  std::vector<Series> current_series(const std::string& kernel) const;
  std::map<Id, StoredProblem> problems(Id kernel_id) const;
  std::map<Id, Record> configurations(Id kernel_id) const;
  std::map<Id, Toolchain> toolchains() const;
  std::vector<StoredSweep> sweeps(Id series_id) const;
  std::vector<StoredMeasurement> measurements(Id sweep_id) const;
  std::vector<StoredBinary> binaries(Id revision_id) const;
  /// By architecture, then by configuration. The most that any problem's binaries needed.
  std::map<std::int64_t, std::map<Id, std::vector<Resources>>> resources(Id revision_id) const;

  /// Each `add` finds its row if it is there already, so doing anything twice changes nothing.
  /// This one fills in the ids, and makes the series the one used last.
  Series add_series(Series series);
  /// A test problem stays one.
  Id add_problem(Id kernel_id, const StoredProblem& problem);
  Id add_configuration(Id kernel_id, const Record& parameters);
  Id add_toolchain(const Toolchain& toolchain);
  StoredSweep add_sweep(Id series_id, Id problem_id, std::int64_t pass);
  /// Returns whether it was new. An unusable time is stored as a failure.
  bool add_measurement(Id sweep_id, const StoredMeasurement& stored);
  void remove_measurement(Id sweep_id, Id configuration_id);
  void mark_complete(Id sweep_id, bool is_complete = true);
  void add_binary(Id revision_id, const StoredBinary& binary);
  void add_resources(Id revision_id, Id configuration_id, std::int64_t architecture, const Resources& resources);

 private:
  Store(Database database, Database::Access access);

  Database database_;
};

}  // namespace foretune
