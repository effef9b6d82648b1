#pragma once

#include "model/forest.hpp"
#include "predictor/decoder.hpp"

namespace foretune {

/// The mean probability of each configuration, for a table of winners, by several decoders and perhaps a forest.
class Polling {
 public:
  /// For one of the model's own devices. The model and the forest must outlive this.
  Polling(const Model& model, std::span<const std::shared_ptr<const Model>> decoders, const Forest* forest,
          std::size_t device, double temperature);

  /// Likeliest first, as positions in `configurations`, which it replaces. A log share is what would give that
  /// probability as the decoder's target.
  std::vector<Lesson::Result> rank(const Problem& problem, std::vector<Configuration>& configurations);

 private:
  std::vector<Decoder> decoders_;
  const Forest* forest_;
  Featurizer featurizer_;
  Evaluator evaluator_;
  std::vector<float> tokens_;
  double temperature_;
};

}  // namespace foretune
