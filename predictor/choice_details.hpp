#pragma once

#include <memory>
#include <vector>

#include "foretune/choice.hpp"
#include "predictor/spec/problem.hpp"

namespace foretune {

struct Choice::Details {
  std::shared_ptr<const Spec> spec;
  Configuration configuration;
  std::vector<Configuration> alternatives;
  std::vector<Launch> launches;
  std::int64_t workspace_bytes = 0;
  Source source = Source::predicted;
  bool outside_training_range = false;
  std::optional<double> expected_share = {};
};

}  // namespace foretune
