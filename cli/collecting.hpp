// What `collect` and `tune` share: from a command line to a GPU, a database and the problems to measure.
#pragma once

#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "collector/collector.hpp"

namespace foretune {

class Collecting {
 public:
  /// Checks the arguments and starts a worker. Throws InputError.
  explicit Collecting(const Arguments& arguments);

  const Station& station() const { return *station_; }
  /// They depend on the arguments alone, so that the same command, or another shard of it, draws the same problems.
  const std::vector<CollectTask>& tasks() const { return tasks_; }

  /// Creates the database if it is missing. Throws InputError if nothing can be measured.
  CollectReport run(const std::vector<CollectTask>& tasks, const CollectLimits& limits);

 private:
  Arguments arguments_;
  std::optional<Station> station_;
  std::vector<CollectTask> tasks_;
};

/// Everything that the arguments ask for, within --budget.
CollectReport collect(const Arguments& arguments);
std::string summary_of(const CollectReport& report);

}  // namespace foretune
