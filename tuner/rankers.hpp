#pragma once

#include "foretune/monitor.hpp"
#include "predictor/base/document.hpp"

namespace foretune::tuner {

/// Trains a ranker for each of the `jobs`, in one run of the trainer. A job is a table:
///
///   features, lengths, repeats   as in `FeatureTable`
///   rows                         a file with the table's rows as 32-bit floats
///   set, libtorch                training settings, and whether LibTorch computes the gradient
///   notes, out                   what to keep with the ranker, and the file to write
void train_rankers(const Document& jobs, const Monitor& monitor);

}  // namespace foretune::tuner
