// The training program's side of `train`, `train_rankers` and `latency`.
#pragma once

#include "tuner/target.hpp"

namespace foretune::tuner {

TrainResult train_here(const TrainOptions& options, const Monitor& monitor);
Document train_rankers_here(const Document& jobs, const Monitor& monitor);
Document latency_here(const ModelOptions& options, const Monitor& monitor);

}  // namespace foretune::tuner
