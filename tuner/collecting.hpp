// What `collect` and `tune` share: from options to a back end and the problems to measure.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/collector.hpp"
#include "tuner/target.hpp"

namespace foretune::tuner {

struct Collecting {
  /// Checks the options and starts the back end. Throws InputError.
  Collecting(const Target& target, const CollectOptions& options);

  std::unique_ptr<Backend> backend;
  /// They depend on the options alone, so that the same call, or another shard of it, draws the same problems.
  std::vector<CollectTask> tasks;
};

std::string summary_of(const CollectResult& result);

}  // namespace foretune::tuner
