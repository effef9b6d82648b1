#pragma once

#include "model/lesson.hpp"
#include "predictor/decoder.hpp"

namespace foretune {

/// Several decoders' mean probability of each configuration, for a table of winners.
class Polling {
 public:
  /// For one of the model's own devices.
  Polling(const Model& model, std::span<const Weights> decoders, std::size_t device, double temperature);

  /// Likeliest first, as positions in `configurations`, which it replaces. A log share is what would give that
  /// probability as the decoder's target.
  std::vector<Lesson::Result> rank(const Problem& problem, std::vector<Configuration>& configurations) const;

 private:
  std::vector<Decoder> decoders_;
  double temperature_;
};

}  // namespace foretune
