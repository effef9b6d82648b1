// Scorers at work outside a prediction: on any candidates, and several scorers at once.
#pragma once

#include "model/scorer_loss.hpp"
#include "model/training_set.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// The scorers' mean opinion of each candidate, in the order of `inputs`, which the results' `configuration` numbers.
std::vector<Example::Result> pooled_opinions(const ScorerInputs& inputs, std::span<const Weights> scorers);

std::vector<Example::Result> best_first(std::vector<Example::Result> results);

/// Its members may be called from many threads. A device is a position among the model's.
class Scoring {
 public:
  /// The model need not have its weights yet, and must outlive this.
  explicit Scoring(const Model& model);

  /// The candidates need not be among the model's configurations.
  ScorerInputs inputs(const Problem& problem, std::size_t device,
                      std::span<const ListedConfiguration* const> candidates) const;
  /// The example's results number the model's configurations.
  ScorerExample encode(const Example& example) const;

  struct Valid {
    /// Among the model's configurations.
    std::vector<std::uint32_t> positions;
    ScorerInputs inputs;
  };
  /// The model's configurations that are valid for the problem, as far as a `LaneProgram` can tell. Of a very long list
  /// it takes those of `favourites` and a random draw of the others.
  Valid valid_for(const Problem& problem, std::size_t device, std::span<const Example::Result> favourites = {}) const;
  /// Those, best first by the scorers' mean opinion.
  std::vector<Example::Result> rank(const Problem& problem, std::size_t device, std::span<const Weights> scorers,
                                    std::span<const Example::Result> favourites = {}) const;

  struct OnDevice {
    Featurizer featurizer;
    Evaluator evaluator;
    std::vector<ListedConfiguration> listed;
    std::unique_ptr<Space> space;
  };
  const Model& model() const { return model_; }
  const OnDevice& on(std::size_t device) const { return devices_[device]; }

 private:
  const Model& model_;
  std::vector<OnDevice> devices_;
};

}  // namespace foretune
