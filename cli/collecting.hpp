// What `collect` and `tune` share: from a command line to a GPU, a database and the problems to measure.
#pragma once

#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "collector/collector.hpp"

namespace foretune {

class Collecting {
 public:
  /// Which of the machine's GPUs that share the work this is.
  struct Part {
    std::size_t index, count;
  };

  /// Checks the arguments and starts a worker. Throws InputError.
  explicit Collecting(const Arguments& arguments, Part part = {0, 1});

  const Station& station() const { return *station_; }
  /// They depend on the arguments alone, so that the same command, or another shard of it, draws the same problems.
  const std::vector<CollectTask>& tasks() const { return tasks_; }

  /// Creates the database if it is missing. Throws InputError if nothing can be measured.
  CollectReport run(const std::vector<CollectTask>& tasks, const CollectLimits& limits);

 private:
  Arguments arguments_;
  Part part_;
  std::optional<Station> station_;
  std::vector<CollectTask> tasks_;
};

/// Everything that the arguments ask for, within --budget, on each of --devices.
CollectReport collect(const Arguments& arguments);
std::string summary_of(const CollectReport& report);

}  // namespace foretune
