#include "datasets/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "datasets/rebinding.hpp"
#include "datasets/store/vendor_times.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

class Loader {
 public:
  Loader(const Store& store, Table& table)
      : store_(store),
        table_(table),
        problems_(store.problems(table.series.front().kernel_id)),
        parameters_(store.configurations(table.series.front().kernel_id)) {
    Evaluator evaluator(*table.spec, Device{});
    std::map<Configuration, std::vector<Id>> ids;
    for (const auto& [id, record] : parameters_) {
      if (const auto configuration = evaluator.bind(record)) ids[*configuration].push_back(id);
    }
    for (const auto& [configuration, same] : ids) {
      for (const Id id : same) positions_[id] = static_cast<std::uint32_t>(table.configurations.size());
      table.configurations.push_back(configuration);
    }
    table.condemned.resize(table.configurations.size());
  }

  void load(std::uint32_t device) {
    const Series& series = table_.series[device];
    Rebinding rebinding(*series.spec, *table_.spec, series.device, parameters_);
    const std::map<Id, VendorTime> vendors = vendor_times(store_, series);
    Id last_problem = -1;
    for (const StoredSweep& stored : store_.sweeps(series.id)) {
      const auto problem = problems_.find(stored.problem_id);
      if (problem == problems_.end())
        throw InputError(store_.origin() + ": the database is damaged: a sweep has no problem");
      if (!rebinding.set_problem(problem->second.fields)) continue;
      std::optional<Sweep> sweep = read(stored, rebinding, series.timer.starts_with("imported"));
      if (!sweep) continue;
      if (stored.pass == 0) {
        sweep->operand = problem->second.operand;
        sweep->device = device;
        sweep->is_test = problem->second.is_test;
        if (const auto vendor = vendors.find(stored.problem_id); vendor != vendors.end()) {
          sweep->vendor_us = vendor->second.time_us;
          table_.vendor = vendor->second.vendor;
        }
        table_.sweeps.push_back(std::move(*sweep));
        last_problem = stored.problem_id;
      } else if (stored.problem_id == last_problem && sweep->is_complete) {
        table_.sweeps.back().remeasured = std::move(sweep->timings);
      }
    }
    load_resources(series);
  }

  const std::set<Id>& toolchain_ids() const { return toolchain_ids_; }

 private:
  std::optional<Sweep> read(const StoredSweep& stored, Rebinding& rebinding, bool is_imported) {
    Sweep sweep{rebinding.problem()};
    std::optional<std::uint32_t> winner;
    std::size_t kept = 0;
    for (const auto& [configuration_id, toolchain_id, measurement] : store_.measurements(stored.id)) {
      const auto position = positions_.find(configuration_id);
      if (position == positions_.end() || !rebinding.carries_over(configuration_id)) continue;
      ++kept;
      ++table_.outcomes[measurement.outcome];
      toolchain_ids_.insert(toolchain_id);
      if (measurement.outcome == Outcome::ok)
        sweep.timings.push_back({position->second, static_cast<float>(measurement.time_us)});
      if (measurement.outcome == Outcome::winner) winner = position->second;
      // Another tuner's failure may be no more than a rule that the problem breaks.
      if (is_imported ? measurement.outcome == Outcome::wrong_result : condemns(measurement.outcome))
        table_.condemned[position->second] = true;
    }
    if (!winner && sweep.timings.empty()) return std::nullopt;
    std::sort(sweep.timings.begin(), sweep.timings.end(),
              [](const Timing& a, const Timing& b) { return a.configuration < b.configuration; });
    sweep.timings.shrink_to_fit();
    sweep.winner = winner ? *winner : fastest(sweep.timings).configuration;
    sweep.is_complete = is_imported && !winner ? rebinding.covers_imported_problem(kept).value_or(stored.is_complete)
                                               : stored.is_complete && rebinding.covers_problem(kept);
    return sweep;
  }

  void load_resources(const Series& series) {
    for (const auto& [architecture, by_id] : store_.resources(series.revision_id)) {
      auto& by_position = table_.resources[architecture];
      by_position.resize(table_.configurations.size());
      for (auto [id, launches] : by_id) {
        if (!positions_.contains(id)) continue;
        for (Resources& used : launches) used.launch = same_launch(*series.spec, used.launch, *table_.spec);
        std::erase_if(launches, [&](const Resources& used) { return used.launch >= table_.spec->launches.size(); });
        by_position[positions_[id]] = std::move(launches);
      }
    }
  }

  const Store& store_;
  Table& table_;
  std::map<Id, StoredProblem> problems_;
  std::map<Id, Record> parameters_;
  std::unordered_map<Id, std::uint32_t> positions_;
  std::set<Id> toolchain_ids_;
};

}  // namespace

std::optional<float> time_of(const std::vector<Timing>& timings, std::uint32_t configuration) {
  const auto match = std::partition_point(timings.begin(), timings.end(),
                                          [&](const Timing& timing) { return timing.configuration < configuration; });
  return match != timings.end() && match->configuration == configuration ? std::optional(match->time_us) : std::nullopt;
}

std::optional<float> Table::time_in(const std::vector<Timing>& timings, const Configuration& configuration) const {
  const auto position = find(configuration);
  return position ? time_of(timings, *position) : std::nullopt;
}

Timing fastest(const std::vector<Timing>& timings) {
  return *std::min_element(timings.begin(), timings.end(),
                           [](const Timing& a, const Timing& b) { return a.time_us < b.time_us; });
}

std::optional<std::uint32_t> Table::find(const Configuration& configuration) const {
  const auto match = std::lower_bound(configurations.begin(), configurations.end(), configuration);
  if (match == configurations.end() || *match != configuration) return std::nullopt;
  return static_cast<std::uint32_t>(match - configurations.begin());
}

std::vector<Series> select_series(const Store& store, const std::string& kernel, const TableSelection& selection) {
  std::vector<Series> series = store.current_series(kernel);
  if (series.empty())
    throw InputError(fmt::format("{} has no measurements of it: {}", store.origin(),
                                 unknown_name("kernel", kernel, store.kernel_names())));
  std::vector<std::string> devices;
  devices.reserve(series.size());
  for (const Series& each : series) devices.push_back(each.device.short_name());
  if (!selection.device.empty()) {
    const auto known = Device::find(selection.device);
    const bool named = std::any_of(series.begin(), series.end(),
                                   [&](const Series& each) { return each.device.answers_to(selection.device); });
    std::erase_if(series, [&](const Series& each) {
      return named ? !each.device.answers_to(selection.device) : !known || !known->same_hardware(each.device);
    });
  }
  if (series.empty()) {
    throw InputError(fmt::format("{} has no measurements of {} on {}; it has them on: {}", store.origin(), kernel,
                                 quote(selection.device), join(devices, ", ")));
  }
  const std::string warm = to_string(CacheState::warm);
  const bool all_warm =
      std::all_of(series.begin(), series.end(), [&](const Series& each) { return each.cache == warm; });
  const bool wants_warm = selection.cache ? selection.cache == CacheState::warm : all_warm;
  std::erase_if(series, [&](const Series& each) { return (each.cache == warm) != wants_warm; });
  if (series.empty())
    throw InputError(fmt::format("{} has no measurements of {} with a {} cache", store.origin(), kernel,
                                 wants_warm ? "warm" : "cold"));
  return series;
}

Table load_table(const Store& store, std::vector<Series> series, std::shared_ptr<const Spec> spec) {
  Table table;
  table.spec = std::move(spec);
  table.series = std::move(series);
  std::stable_sort(table.series.begin(), table.series.end(),
                   [](const Series& a, const Series& b) { return a.device.name < b.device.name; });
  store.database().snapshot([&] {
    Loader loader(store, table);
    for (std::uint32_t device = 0; device < table.series.size(); ++device) {
      table.devices.push_back(table.series[device].device);
      loader.load(device);
    }
    for (const auto& [id, toolchain] : store.toolchains()) {
      if (loader.toolchain_ids().contains(id)) table.toolchains.push_back(toolchain);
    }
  });
  // The order in which problems were measured, or shards merged, must not change a model.
  std::sort(table.sweeps.begin(), table.sweeps.end(), [](const Sweep& a, const Sweep& b) {
    return a.device != b.device ? a.device < b.device : a.problem < b.problem;
  });
  return table;
}

}  // namespace foretune
