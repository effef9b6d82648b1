// One kernel's measurements in memory, bound to one spec: what training and comparison work on.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "datasets/objective.hpp"
#include "datasets/store/store.hpp"

namespace foretune {

struct Timing {
  /// A position in `Table::configurations`.
  std::uint32_t configuration = 0;
  /// Or the cost of another objective.
  float time_us = 0;
};

/// One problem on one device.
struct Sweep {
  Problem problem;
  std::string operand;
  /// A position in `Table::devices`.
  std::uint32_t device = 0;
  bool is_test = false;
  /// Only then is `winner` the optimum.
  bool is_complete = false;
  std::uint32_t winner = 0;
  /// Sorted by configuration. Empty in a table of winners.
  std::vector<Timing> timings;
  /// An independent second sweep, if there is a complete one.
  std::vector<Timing> remeasured;
  std::optional<float> vendor_us = {};
};

std::optional<float> time_of(const std::vector<Timing>& timings, std::uint32_t configuration);
/// There must be one.
Timing fastest(const std::vector<Timing>& timings);

struct Table {
  std::shared_ptr<const Spec> spec;
  /// Where the measurements come from, one for each device, in the order of their names.
  std::vector<Series> series;
  std::vector<Device> devices;
  /// Sorted.
  std::vector<Configuration> configurations;
  /// For each configuration: it failed somewhere, and must never be predicted.
  std::vector<bool> condemned;
  /// By architecture, then by configuration.
  std::map<std::int64_t, std::vector<std::vector<Resources>>> resources;
  /// Those in which something ran.
  std::vector<Sweep> sweeps;
  std::vector<Toolchain> toolchains;
  /// How many measurements had each outcome.
  std::map<Outcome, std::size_t> outcomes;
  /// The vendor's library, if some sweep has its time.
  std::string vendor = {};

  NamedObjective objective() const { return objective_of(series.front().timer); }
  bool has_timings() const { return !outcomes.contains(Outcome::winner); }
  std::optional<std::uint32_t> find(const Configuration& configuration) const;
  /// Nothing if the table lacks the configuration, or it is not among `timings`.
  std::optional<float> time_in(const std::vector<Timing>& timings, const Configuration& configuration) const;
};

struct TableSelection {
  /// All devices if empty.
  std::string device = {};
  /// If not given, cold where there is any.
  std::optional<CacheState> cache = {};
};

/// The current series that match. Throws InputError, listing what there is, if none does.
std::vector<Series> select_series(const Store& store, const std::string& kernel, const TableSelection& selection);

/// Binds the series to `spec`, which may differ from the spec that they were measured with. A measurement is left out
/// unless `spec` allows it and launches it in the same way, and a sweep that then lacks a valid configuration is not
/// complete.
Table load_table(const Store& store, std::vector<Series> series, std::shared_ptr<const Spec> spec);

}  // namespace foretune
