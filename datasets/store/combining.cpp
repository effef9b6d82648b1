#include "datasets/store/combining.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "datasets/objective.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr double archive_rounding = 6e-4;

bool is_imported(const Series& series) { return series.timer.starts_with("imported"); }

std::string contents_of(const Series& series) {
  if (!is_imported(series)) return "foretune's own measurements";
  const NamedObjective objective = objective_of(series.timer);
  if (objective.is_time()) return series.timer;
  return concat(objective.is_maximised ? "maximised " : "minimised ", quote(objective.label()));
}

// The sweeps that have every configuration of the series.
std::set<Id> full_sweeps(const Store& store, const Series& series) {
  std::set<Id> full;
  store.database().query(
      "SELECT id FROM sweeps WHERE series_id = ?1 AND (SELECT count(*) FROM measurements WHERE sweep_id = sweeps.id) ="
      " (SELECT count(DISTINCT configuration_id) FROM sweeps JOIN measurements ON sweep_id = id WHERE series_id = ?1)",
      {series.id}, [&](const Row& row) { full.insert(row.integer(0)); });
  return full;
}

}  // namespace

std::string usual_device_name(const std::string& name) {
  constexpr std::string_view no_break_space = "\u00A0";
  std::string plain(trim(name));
  for (std::size_t at = 0; (at = plain.find(no_break_space, at)) != std::string::npos;)
    plain.replace(at, no_break_space.size(), " ");
  return Device::find(plain).value_or(Device{plain}).name;
}

bool is_same_device(const std::string& a, const std::string& b) {
  return Device{usual_device_name(a)}.answers_to(usual_device_name(b));
}

Device device_among(const std::vector<Series>& series, const Device& device) {
  if (std::ranges::count(series, device, &Series::device) > 0) return device;
  const auto alike = std::ranges::find_if(
      series, [&](const Series& each) { return is_imported(each) && is_same_device(each.device.name, device.name); });
  return alike == series.end() ? device : alike->device;
}

void check_same_kind(const Series& present, const Series& added, const std::string& origin) {
  if (contents_of(present) == contents_of(added)) return;
  throw InputError(fmt::format("{} has {} of {} already, which cannot be mixed with {}; give another --kernel or --db",
                               origin, contents_of(present), present.spec->name, contents_of(added)));
}

bool is_same_result(const Measurement& a, const Measurement& b) {
  return a.outcome == b.outcome && std::abs(a.time_us - b.time_us) <= archive_rounding * a.time_us;
}

bool prevails(const Measurement& a, const Measurement& b, bool is_imported) {
  const auto rank = [&](const Measurement& each) {
    const bool is_unsound = is_imported ? each.outcome == Outcome::wrong_result
                                        : condemns(each.outcome) && each.outcome != Outcome::skipped;
    return std::tuple(!is_unsound, each.outcome, -each.repeats, each.time_us);
  };
  return rank(a) < rank(b);
}

Completeness::Completeness(Store& store, Series series)
    : store_(store), series_(std::move(series)), before_(of(store, series_)) {}

std::map<Id, Coverage> Completeness::of(const Store& store, const Series& series) {
  const std::set<Id> full = full_sweeps(store, series);
  std::map<Id, Coverage> all;
  for (const StoredSweep& sweep : store.sweeps(series.id))
    all[sweep.id] = !sweep.is_complete        ? Coverage::partial
                    : full.contains(sweep.id) ? Coverage::unknown
                                              : Coverage::whole;
  return all;
}

void Completeness::claim(Id sweep_id, Coverage coverage) { claims_[sweep_id] = std::max(claims_[sweep_id], coverage); }

std::set<Id> Completeness::settle() {
  const auto has = [](const std::map<Id, Coverage>& all, Coverage coverage) {
    return std::ranges::any_of(all, [&](const auto& each) { return each.second == coverage; });
  };
  // Searches that were all cut short say nothing of the space. A whole search may have configurations that are valid
  // for no other problem, so it casts no doubt on those.
  const bool knows_space = has(claims_, Coverage::unknown) || has(claims_, Coverage::whole) ||
                           has(before_, Coverage::unknown) || has(before_, Coverage::whole);
  const Coverage trusted = has(claims_, Coverage::whole) ? Coverage::unknown : Coverage::whole;
  const std::set<Id> full = full_sweeps(store_, series_);
  std::set<Id> incomplete;
  for (const StoredSweep& sweep : store_.sweeps(series_.id)) {
    const bool is_complete = series_.timer == imported_winners || claims_[sweep.id] == Coverage::whole ||
                             before_[sweep.id] >= trusted || (knows_space && full.contains(sweep.id));
    if (is_complete != sweep.is_complete) store_.mark_complete(sweep.id, is_complete);
    if (!is_complete) incomplete.insert(sweep.id);
  }
  return incomplete;
}

}  // namespace foretune
