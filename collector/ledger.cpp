#include "collector/ledger.hpp"

namespace foretune {

Ledger::Ledger(Store& store, Series series) : store_(store), series_(std::move(series)) {
  Evaluator evaluator(*series_.spec, series_.device);
  for (const auto& [id, record] : store.configurations(series_.kernel_id)) {
    if (const auto configuration = evaluator.bind(record))
      by_id_[id] = &configurations_.insert_or_assign(*configuration, id).first->first;
  }
  // A problem that was stored before the spec gained a field with a default is still the same problem.
  for (auto& [id, stored] : store.problems(series_.kernel_id)) {
    try {
      problems_.emplace(bind_problem(*series_.spec, stored.fields), std::pair(id, stored.fields));
    } catch (const InputError&) {
      continue;
    }
  }
}

Id Ledger::problem_id(const ListedProblem& problem, bool is_test) {
  const auto known = problems_.find(problem.problem);
  return store_.add_problem(
      series_.kernel_id, {known != problems_.end() ? known->second.second : to_record(*series_.spec, problem.problem),
                          problem.operand, is_test});
}

Id Ledger::configuration_id(const Configuration& configuration) {
  if (const auto known = configurations_.find(configuration); known != configurations_.end()) return known->second;
  const Id id = store_.add_configuration(series_.kernel_id, to_record(*series_.spec, configuration));
  by_id_[id] = &configurations_.emplace(configuration, id).first->first;
  return id;
}

std::optional<Id> Ledger::earlier_id(const Problem& problem) const {
  const auto known = problems_.find(problem);
  return known != problems_.end() ? std::optional(known->second.first) : std::nullopt;
}

// A configuration that another collector has added since is left out, and measuring it twice changes nothing.
Measured Ledger::measured(const StoredSweep& sweep) const {
  Measured all;
  for (StoredMeasurement& row : store_.measurements(sweep.id)) {
    if (const auto known = by_id_.find(row.configuration_id); known != by_id_.end())
      all[*known->second] = std::move(row.measurement);
  }
  return all;
}

void Ledger::add_builds(std::int64_t architecture, std::span<const Configuration> candidates,
                        std::span<const BuiltCandidate> built) {
  for (std::size_t i = 0; i < built.size(); ++i) {
    const Id id = configuration_id(candidates[i]);
    for (std::size_t j = 0; j < built[i].builds.size(); ++j) {
      const Build* build = built[i].builds[j];
      if (build->failure.outcome != Outcome::ok) continue;
      if (recorded_builds_.insert(build).second)
        store_.add_binary(series_.revision_id, {architecture, build->label, compiler_version(series_.spec->compiler),
                                                build->facts.code_hash});
      if (recorded_resources_.emplace(id, build).second)
        store_.add_resources(series_.revision_id, id, architecture, built[i].resources[j]);
    }
  }
}

}  // namespace foretune
