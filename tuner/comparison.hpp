// Scores a model against exhaustive search, beside the two things that one would do without a model.
#pragma once

#include <string>
#include <vector>

#include "datasets/table.hpp"
#include "foretune/predictor.hpp"
#include "foretune/tuner.hpp"

namespace foretune::tuner {

/// There must be one.
Shares summarise(std::vector<double> shares);

/// Scores the sweeps at `scored`, which must be complete. `predictors` has one for each of the table's devices.
CompareResult score_sweeps(const Table& table, const std::vector<std::size_t>& scored,
                           const std::vector<Predictor>& predictors, const PredictOptions& options);

/// A header, the model's scores, and the baselines'. `top` says how many choices `best_of_top` had.
std::vector<std::vector<std::string>> score_rows(const CompareResult& result, std::size_t top = 1);
std::string device_list(const CompareResult& result);

}  // namespace foretune::tuner
