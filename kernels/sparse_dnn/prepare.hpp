#pragma once

#include <string>

#include "kernels/sparse_dnn/arrange.hpp"

namespace foretune {

/// A whole network in host memory, ready to be copied to a GPU.
struct PreparedNetwork {
  /// The predictor chooses each layer's threshold. Throws InputError.
  PreparedNetwork(const SparseLayers& layers, const NetworkOptions& options, const Predictor& predictor);

  std::vector<LayerStructure> structures;
  /// Of the layers before each, and then of all: the encoded bytes, and the weights as they were given.
  std::vector<std::int64_t> bytes_before = {0};
  std::vector<std::int64_t> weights_before = {0};
  std::string encoded;
  /// Of the last layer's outputs.
  std::vector<std::int32_t> positions;
};

}  // namespace foretune
