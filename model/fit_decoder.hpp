#pragma once

#include "model/decoder_examples.hpp"
#include "model/progress.hpp"
#include "model/settings.hpp"

namespace foretune {

/// Trains the decoder in `weights`, which are shaped for `model`, on at least one example. It needs LibTorch.
void fit_decoder(Weights& weights, const Model& model, std::vector<const DecoderExample*> examples,
                 const TrainSettings& settings, const FitProgress& progress);

}  // namespace foretune
