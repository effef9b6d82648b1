// A quick model for a search that is still measuring: scorers alone, with no decoder and no need for LibTorch.
#pragma once

#include "model/scoring.hpp"
#include "model/settings.hpp"

namespace foretune {

class Surrogate {
 public:
  /// Small enough to be trained again after every round of measurements.
  static TrainSettings quick_settings();

  /// The examples are all of this device, and may be partial sweeps. Throws InputError if none has a result.
  /// It starts from the scorer of an earlier model, and is that scorer if no example has two results to compare.
  Surrogate(std::shared_ptr<const Spec> spec, const Device& device, TrainingSet measured,
            TrainSettings settings = quick_settings(), const Model* earlier = nullptr);

  /// For each candidate in turn, its log share of the best among them, and the uncertainty of that. They need not have
  /// been measured or compiled, and are not checked against the rules. It may be called from many threads.
  std::vector<Example::Result> score(const Problem& problem, std::span<const Configuration> candidates) const;

 private:
  /// Most candidates have no binary yet, so it knows the resources of those alone that an earlier model lists.
  std::map<Configuration, std::vector<Resources>> resources_;
  std::unique_ptr<const Model> model_;
  Scoring scoring_;
  std::vector<Weights> scorers_;
};

}  // namespace foretune
