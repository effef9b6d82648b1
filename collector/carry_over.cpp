#include "collector/carry_over.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "datasets/rebinding.hpp"
#include "predictor/base/random.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

// The code hashes of the series' binaries, by label, as today's compiler made them.
std::map<std::string, std::string> recorded_code(const Store& store, const Series& series) {
  std::map<std::string, std::string> hashes;
  for (const StoredBinary& binary : store.binaries(series.revision_id)) {
    if (binary.architecture == series.device.architecture && binary.compiler == compiler_version(series.spec->compiler))
      hashes[binary.unit] = binary.code_hash;
  }
  return hashes;
}

struct CarryOver {
  std::size_t kept = 0;
  std::size_t stale = 0;
};

class Carrier {
 public:
  Carrier(Store& store, const Series& previous, Ledger& ledger, const Compile& compile)
      : store_(store),
        ledger_(ledger),
        compile_(compile),
        same_sources_(previous.source_hash == ledger.series().source_hash),
        parameters_(store.configurations(previous.kernel_id)),
        rebinding_(*previous.spec, *ledger.series().spec, previous.device, parameters_),
        evaluator_(*ledger.series().spec, previous.device),
        old_code_(recorded_code(store, previous)) {
    for (const StoredBinary& binary : store.binaries(previous.revision_id)) old_labels_.insert(binary.unit);
  }

  void carry(const StoredSweep& sweep, const StoredProblem& problem, CarryOver& count) {
    std::vector<StoredMeasurement> rows = store_.measurements(sweep.id);
    count.stale += rows.size();
    if (rows.empty() || !rebinding_.set_problem(problem.fields)) return;
    // Failures are tried again: the change may be their repair, and they left no code to compare.
    std::erase_if(rows, [&](const StoredMeasurement& row) {
      return row.measurement.outcome != Outcome::ok || !rebinding_.carries_over(row.configuration_id);
    });
    std::vector<Configuration> candidates;
    candidates.reserve(rows.size());
    evaluator_.set_problem(rebinding_.problem());
    for (const StoredMeasurement& row : rows) candidates.push_back(rebinding_.configuration(row.configuration_id));
    const std::vector<BuiltCandidate> built = compile_(evaluator_, candidates);

    const Id sweep_id = store_.add_sweep(ledger_.series().id, sweep.problem_id, sweep.pass).id;
    ledger_.add_builds(ledger_.series().device.architecture, candidates, built);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto has_changed = [&](const Build* build) { return !is_unchanged(*build); };
      if (built[i].builds.empty() ? !same_sources_ : std::ranges::any_of(built[i].builds, has_changed)) continue;
      store_.add_measurement(sweep_id, rows[i]);
      ++kept;
    }
    if (sweep.is_complete && kept == valid_configurations(evaluator_).size()) store_.mark_complete(sweep_id);
    count.kept += kept;
    count.stale -= kept;
  }

 private:
  bool is_unchanged(const Build& build) const {
    if (same_sources_ && old_labels_.contains(build.label)) return true;  // whatever the compiler
    const auto old = old_code_.find(build.label);
    return old != old_code_.end() && old->second == build.facts.code_hash;
  }

  Store& store_;
  Ledger& ledger_;
  const Compile& compile_;
  bool same_sources_;
  std::map<Id, Record> parameters_;
  Rebinding rebinding_;
  Evaluator evaluator_;
  std::map<std::string, std::string> old_code_;
  std::set<std::string> old_labels_;
};

}  // namespace

Ledger renew_series(Store& store, const Series& wanted, const Compile& compile, const Warn& warn) {
  const std::vector<Series> earlier = store.series(wanted.spec->name);
  Ledger ledger(store, store.add_series(wanted));
  const auto previous = std::find_if(earlier.begin(), earlier.end(), [&](const Series& other) {
    return other.device == wanted.device && other.cache == wanted.cache;
  });
  if (previous == earlier.end() || previous->id == ledger.series().id) return ledger;
  if (previous->timer != wanted.timer) {
    warn(fmt::format("earlier measurements were timed with {}, and are set aside", previous->timer));
    return ledger;
  }
  CarryOver count;
  Carrier carrier(store, *previous, ledger, compile);
  const auto problems = store.problems(previous->kernel_id);
  for (const StoredSweep& sweep : store.sweeps(previous->id))
    carrier.carry(sweep, problems.at(sweep.problem_id), count);
  warn(fmt::format("{} has changed: {} measurements still hold, and {} are set aside", wanted.spec->name, count.kept,
                   count.stale));
  return ledger;
}

std::optional<std::vector<std::string>> changed_binaries(const Store& store, const Series& series, const Kernel& kernel,
                                                         std::size_t sample) {
  std::vector<std::string> changed;
  if (series.source_hash == kernel.source_hash()) return changed;
  std::map<std::string, std::string> unchecked = recorded_code(store, series);
  const std::size_t recorded = unchecked.size();
  if (recorded == 0) return std::nullopt;
  const auto problems = store.problems(series.kernel_id);
  const auto parameters = store.configurations(series.kernel_id);
  Rebinding rebinding(*series.spec, *kernel.spec, series.device, parameters);
  Evaluator evaluator(*kernel.spec, series.device);
  std::vector<StoredSweep> sweeps = store.sweeps(series.id);
  Random random(0);
  random.shuffle(sweeps);
  for (std::size_t i = 0; i < sample && !sweeps.empty(); ++i) {
    const StoredSweep& sweep = sweeps[i % sweeps.size()];
    const std::vector<StoredMeasurement> rows = store.measurements(sweep.id);
    if (rows.empty() || !rebinding.set_problem(problems.at(sweep.problem_id).fields)) continue;
    const Id id = rows[random.index(rows.size())].configuration_id;
    if (!rebinding.carries_over(id)) continue;
    evaluator.set_problem(rebinding.problem());
    evaluator.set_configuration(rebinding.configuration(id));
    for (const Unit& unit : units_of(kernel, evaluator)) {
      const auto old = unchecked.extract(unit.label());
      if (old &&
          old.mapped() != compile(kernel.sources.at(unit.source), unit, series.device.architecture).facts.code_hash)
        changed.push_back(old.key());
    }
  }
  return unchecked.size() < recorded ? std::optional(changed) : std::nullopt;
}

}  // namespace foretune
