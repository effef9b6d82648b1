#pragma once

#include <optional>
#include <span>
#include <vector>

#include "collector/worker/worker.hpp"

namespace foretune {

/// A rig in a worker process. When a candidate takes the worker down, the station finds out which, starts another
/// worker and goes on with the rest.
class Station {
 public:
  /// Throws InputError if there is no GPU.
  Station(WorkerCommand command, Kernel kernel, RigSettings settings);

  const RigIdentity& identity() const { return identity_; }
  const RigSettings& settings() const { return settings_; }
  const WorkerCommand& command() const { return command_; }
  const Kernel& kernel() const { return kernel_; }

  /// One measurement for each candidate. Throws ProblemUnavailable.
  std::vector<Measurement> measure(const ListedProblem& problem, std::int64_t pass,
                                   std::span<const Configuration> candidates, std::size_t min_repeats = 1);

 private:
  struct Job {
    const ListedProblem& problem;
    std::int64_t pass;
    std::span<const Configuration> candidates;
    std::size_t min_repeats;
    std::vector<Measurement> results;
  };

  void start();
  void prepare(const Job& job);
  void attempt(Job& job, const std::vector<std::size_t>& positions);
  void settle(Job& job, std::vector<std::size_t> positions);

  WorkerCommand command_;
  Kernel kernel_;
  RigSettings settings_;
  RigIdentity identity_;
  std::optional<Worker> worker_;
  std::optional<std::pair<Problem, std::int64_t>> prepared_;
};

}  // namespace foretune
