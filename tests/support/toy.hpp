// row_sum, a small kernel, with made-up times that follow a known formula.
#pragma once

#include "datasets/measurement.hpp"
#include "predictor/model.hpp"
#include "predictor/spec/evaluator.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

std::string toy_spec_file();
std::shared_ptr<const Spec> toy_spec();
/// For the evaluator's problem and configuration.
double toy_time_us(const Evaluator& evaluator);

/// A model with random weights, of every configuration or, if not `listed`, of the open space. The masks must hold
/// whatever the weights are.
std::shared_ptr<Model> untrained_model(const std::shared_ptr<const Spec>& spec, bool listed = true,
                                       std::uint64_t seed = 0);

struct ToyRecording {
  std::string spec_file = toy_spec_file();
  std::string device = "h100";
  std::size_t problems = 20;
  /// The first of the problems are test problems.
  std::size_t tests = 0;
  std::function<Measurement(const Evaluator&)> measure = [](const Evaluator& evaluator) {
    return Measurement{Outcome::ok, toy_time_us(evaluator), 1};
  };

  /// Adds complete sweeps to a database, and returns its path.
  std::string write(const std::string& database) const;
};

/// Every row of a database's `results` view but for toolchain and repeats, sorted.
std::vector<std::string> results_in(const std::string& database);

}  // namespace foretune::testing
