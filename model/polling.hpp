#pragma once

#include "model/forest.hpp"
#include "model/scoring.hpp"
#include "predictor/decoder.hpp"

namespace foretune {

/// The mean probability of each configuration, for a table of winners, by several decoders and perhaps a forest.
class Polling {
 public:
  /// The first argument and the forest must outlive this.
  Polling(const Scoring& scoring, std::span<const std::shared_ptr<const Model>> teachers, const Forest* forest,
          double temperature);

  /// Likeliest first, as positions in `configurations`, which it replaces. A log share is what would give that
  /// probability as the decoder's target. It may be called from many threads.
  std::vector<Example::Result> rank(const Problem& problem, std::size_t device,
                                    std::vector<Configuration>& configurations) const;

 private:
  const Scoring& scoring_;
  /// For each of the model's devices.
  std::vector<std::vector<Decoder>> decoders_;
  const Forest* forest_;
  double temperature_;
};

}  // namespace foretune
