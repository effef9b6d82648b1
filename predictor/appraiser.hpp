// Asks a model about candidates that it did not propose: the vendor's library, and configurations of the caller's.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "foretune/predictor.hpp"
#include "predictor/model.hpp"
#include "predictor/network/ranking.hpp"

namespace foretune {

/// The times to expect on one problem.
struct Rivalry {
  /// Of the predicted configuration.
  double own_us;
  double vendor_us;
};

/// Safe to share between threads.
class Appraiser {
 public:
  explicit Appraiser(Predictor predictor);

  /// `choice` is the predictor's for the problem. Nothing if the model has no times of the vendor's library.
  std::optional<Rivalry> rivalry(const Problem& problem, const Choice& choice) const;
  /// Of the model's configurations that are `wanted`, those that are expected to have at least `min_share` of the
  /// choice's speed, best first. Some may still break a rule.
  std::vector<Configuration> runners_up(const Problem& problem, const Choice& choice, double min_share,
                                        const std::function<bool(const Configuration&)>& wanted) const;
  /// The positions of the candidates, best first by the scorer, without those that the model does not list.
  std::vector<std::size_t> order(const Record& problem, const std::vector<Record>& candidates) const;

 private:
  void sort_by_score(std::vector<Ranked>& ranked, const Evaluator& evaluator) const;
  Evaluator evaluator_at(const Problem& problem) const;

  Predictor predictor_;
  Featurizer featurizer_;
  Evaluator evaluator_;
  std::vector<ListedConfiguration> listed_;
};

}  // namespace foretune
