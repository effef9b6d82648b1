// Scores a model against exhaustive search, beside the two things that one would do without a model.
#pragma once

#include <optional>
#include <vector>

#include "datasets/table.hpp"
#include "foretune/predictor.hpp"

namespace foretune {

/// Of shares of optimum: the best time over the time of the chosen configuration.
struct Shares {
  double geomean = 0;
  double p5 = 0;
  double worst = 0;
};
/// There must be one.
Shares summarise(std::vector<double> shares);

struct Score {
  /// Nothing for a table of winners.
  std::optional<Shares> shares;
  double exact = 0;
  double parameter_accuracy = 0;
};

struct ComparedCase {
  const Sweep* sweep = nullptr;
  Configuration predicted;
  std::optional<double> share;
  std::optional<double> expected_share;
  std::optional<double> best_fixed_share = {};
  std::optional<double> nearest_share = {};
};

/// How well the model knows its own errors.
struct Foresight {
  double mean_expected_share = 0;
  double mean_share = 0;
  /// The part of all loss that lies in the tenth of the predictions with the lowest expected share.
  double loss_in_least_trusted_tenth = 0;
};
/// Nothing if no case has both shares.
std::optional<Foresight> foresight_of(std::vector<ComparedCase> cases);

struct Comparison {
  std::vector<ComparedCase> cases;
  Score model;
  /// The best of the model's first `top` choices, picked with the answer known.
  Score best_of_top;
  /// The one configuration that did best on the training problems or, where it is not valid, the next.
  Score best_fixed;
  /// The winner of the most similar training problem.
  Score nearest;
  /// The sweeps' own winners, in an independent second sweep: what noise allows.
  std::optional<Score> remeasured;
  /// How often the model chose a configuration that failed on the problem. Each scores as the slowest that ran.
  std::size_t failed_choices = 0;
};

/// A header, the model's scores, any `more`, and the baselines'.
std::vector<std::vector<std::string>> score_rows(const Comparison& comparison,
                                                 const std::vector<std::pair<std::string, Score>>& more = {});

/// Scores the sweeps at `scored`, which must be complete. `predictors` has one for each of the table's devices.
Comparison compare(const Table& table, const std::vector<std::size_t>& scored, const std::vector<Predictor>& predictors,
                   const PredictOptions& options);

}  // namespace foretune
