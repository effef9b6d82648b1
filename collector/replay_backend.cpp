#include <map>

#include "collector/backend.hpp"
#include "datasets/store/vendor_times.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

// A search comes back to the same few problems many times.
constexpr std::size_t kept_sweeps = 8;

class ReplayBackend final : public Backend {
 public:
  ReplayBackend(Kernel kernel, Store store, const Series& series)
      : Backend(std::move(kernel)), store_(std::move(store)), recording_{store_.origin(), {}} {
    const Spec& spec = *kernel_.spec;
    identity_ = {series.device,
                 series.cache == "warm" ? CacheState::warm : CacheState::cold,
                 series.timer,
                 {"replay", "replay"},
                 kernel_.sources.empty() ? series.source_hash : kernel_.source_hash()};
    Evaluator evaluator(spec, series.device);
    for (const auto& [id, record] : store_.configurations(series.kernel_id)) {
      if (const auto configuration = evaluator.bind(record)) configurations_[id] = *configuration;
    }
    const auto problems = store_.problems(series.kernel_id);
    for (const auto& [id, time] : vendor_times(store_, series))
      vendor_times_[bind_problem(spec, problems.at(id).fields)] = time;
    for (const StoredSweep& sweep : store_.sweeps(series.id)) {
      const StoredProblem& stored = problems.at(sweep.problem_id);
      const ListedProblem listed{bind_problem(spec, stored.fields), stored.operand, recording_.file};
      sweeps_[{listed.problem, sweep.pass}] = sweep;
      if (sweep.pass == 0) recording_.tasks.push_back({listed, stored.is_test});
    }
  }

  const Recording* recording() const override { return &recording_; }

  std::optional<RecordedSweep> recorded(const Problem& problem, std::int64_t pass) override {
    const StoredSweep& stored = sweep_of(problem, pass);
    Evaluator evaluator(*kernel_.spec, identity_.device);
    evaluator.set_problem(problem);
    RecordedSweep sweep{{}, stored.is_complete};
    for (const auto& entry : results_of(stored)) {
      evaluator.set_configuration(entry.first);
      if (evaluator.broken_rule() == nullptr) sweep.configurations.push_back(entry.first);
    }
    // An imported table has no rules to say what else is valid.
    if (sweep.is_complete && !identity_.timer.starts_with("imported"))
      sweep.is_complete = sweep.configurations.size() == valid_configurations(evaluator).size();
    return sweep;
  }

  std::vector<Measurement> measure(const ListedProblem& problem, std::int64_t pass,
                                   std::span<const Configuration> candidates, std::size_t /*min_repeats*/) override {
    const Results& known = results_of(sweep_of(problem.problem, pass));
    std::vector<Measurement> results;
    for (const Configuration& candidate : candidates) {
      const auto match = known.find(candidate);
      results.push_back(match != known.end() ? match->second : Measurement{Outcome::failed, 0, 0, "not recorded"});
    }
    return results;
  }

  std::optional<VendorTime> measure_vendor(const ListedProblem& problem) override {
    const auto recorded = vendor_times_.find(problem.problem);
    return recorded == vendor_times_.end() ? std::nullopt : std::optional(recorded->second);
  }

 private:
  using Results = std::map<Configuration, Measurement>;

  const StoredSweep& sweep_of(const Problem& problem, std::int64_t pass) const {
    const auto sweep = sweeps_.find({problem, pass});
    if (sweep == sweeps_.end()) throw ProblemUnavailable("the recording has no such sweep");
    return sweep->second;
  }

  const Results& results_of(const StoredSweep& sweep) {
    if (results_.contains(sweep.id)) return results_[sweep.id];
    if (results_.size() == kept_sweeps) results_.clear();
    Results& results = results_[sweep.id];
    for (StoredMeasurement& row : store_.measurements(sweep.id)) {
      if (configurations_.contains(row.configuration_id))
        results[configurations_[row.configuration_id]] = std::move(row.measurement);
    }
    return results;
  }

  Store store_;
  Recording recording_;
  std::map<Id, Configuration> configurations_;
  std::map<std::pair<Problem, std::int64_t>, StoredSweep> sweeps_;
  std::map<Id, Results> results_;
  std::map<Problem, VendorTime> vendor_times_;
};

}  // namespace

std::unique_ptr<Backend> replay_backend(const std::string& file, const std::string& name, std::optional<Kernel> kernel,
                                        const TableSelection& selection) {
  Store store = Store::read(file);
  const Series series = select_series(store, name, selection).front();
  return std::make_unique<ReplayBackend>(std::move(kernel).value_or(Kernel{series.spec, {}, {}}), std::move(store),
                                         series);
}

}  // namespace foretune
