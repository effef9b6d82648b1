#include <algorithm>
#include <csignal>
#include <thread>

#include "collector/rig.hpp"
#include "datasets/table.hpp"

namespace foretune {
namespace {

class ReplayRig final : public Rig {
 public:
  ReplayRig(const Kernel& kernel, const RigSettings& settings)
      : spec_(kernel.spec),
        store_(Store::read(settings.replay)),
        series_(select_series(store_, spec_->name, {settings.replay_device, settings.cache}).front()) {
    Evaluator evaluator(*spec_, series_.device);
    for (const auto& [id, record] : store_.configurations(series_.kernel_id)) {
      if (const auto configuration = evaluator.bind(record)) configurations_[id] = *configuration;
    }
    const auto problems = store_.problems(series_.kernel_id);
    for (const StoredSweep& sweep : store_.sweeps(series_.id))
      sweeps_[bind_problem(*spec_, problems.at(sweep.problem_id).fields)].push_back(sweep.id);
  }

  RigIdentity identity() const override { return {series_.device, series_.timer, "replay"}; }

  void prepare(const ListedProblem& problem, std::int64_t pass) override {
    const auto passes = sweeps_.find(problem.problem);
    if (passes == sweeps_.end() || pass >= std::ssize(passes->second))
      throw ProblemUnavailable("the recording has no such sweep");
    recorded_.clear();
    for (StoredMeasurement& row : store_.measurements(passes->second[static_cast<std::size_t>(pass)])) {
      if (configurations_.contains(row.configuration_id))
        recorded_[configurations_[row.configuration_id]] = std::move(row.measurement);
    }
  }

  std::vector<Measurement> verify(std::span<const Configuration> candidates) override {
    results_.clear();
    for (const Configuration& candidate : candidates) {
      const auto found = recorded_.find(candidate);
      const Measurement result =
          found != recorded_.end() ? found->second : Measurement{Outcome::failed, 0, 0, "not recorded"};
      if (result.outcome == Outcome::out_of_bounds) throw Fault(results_.size(), result.outcome, result.detail);
      if (result.outcome == Outcome::crash) std::raise(SIGKILL);
      if (result.outcome == Outcome::timeout) std::this_thread::sleep_for(std::chrono::hours(1));
      results_.push_back(result);
    }
    return results_;
  }

  std::vector<double> time(std::span<const std::size_t> positions) override {
    std::vector<double> times;
    for (const std::size_t position : positions) times.push_back(results_[position].time_us);
    return times;
  }

 private:
  std::shared_ptr<const Spec> spec_;
  Store store_;
  Series series_;
  std::map<Id, Configuration> configurations_;
  std::map<Problem, std::vector<Id>> sweeps_;
  std::map<Configuration, Measurement> recorded_;
  std::vector<Measurement> results_;
};

}  // namespace

std::unique_ptr<Rig> replay_rig(const Kernel& kernel, const RigSettings& settings) {
  return std::make_unique<ReplayRig>(kernel, settings);
}

}  // namespace foretune
