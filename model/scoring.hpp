#pragma once

#include "model/lesson.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// Scorers alone, over every valid configuration. It takes far longer than a prediction.
class Scoring {
 public:
  /// For one of the model's own devices. The model must outlive this.
  Scoring(const Model& model, std::size_t device);

  /// By the scorers' mean opinion, best first, as positions in the model's configurations. Empty if nothing fits.
  std::vector<Lesson::Result> rank(const Problem& problem, std::span<const Weights> scorers);

 private:
  void gather(Tree& tree, Tree::Position position, std::size_t level);

  const Model& model_;
  Symbols symbols_;
  Featurizer featurizer_;
  Evaluator evaluator_;
  std::unique_ptr<Space> space_;
  NativeNetwork network_;
  std::vector<const ListedConfiguration*> candidates_;
};

}  // namespace foretune
