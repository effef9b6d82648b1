// Merges each layer's identical outputs and reorders the rest. An output then has a position among the activations.
#pragma once

#include <span>

#include "foretune/sparse_dnn.hpp"

namespace foretune {

struct ArrangedLayer {
  /// A row for each position, padded to whole groups, and a column for each of the previous layer's.
  SparseMatrix weights;
  /// Of each of the layer's outputs.
  std::vector<std::int32_t> positions;
  std::int64_t given_weights = 0;
};

/// The layers from `first` up to `end`, on all cores. Without the `previous` one, inputs stay as they are.
std::vector<ArrangedLayer> arrange_layers(const SparseLayers& layers, std::int64_t first, std::int64_t end,
                                          const ArrangedLayer* previous, const NetworkOptions& options);

/// What the model is told of an arranged layer.
struct LayerStructure {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t longest = 0;
  std::int64_t entries = 0;
  /// The entries whose input nearly all of a group use; and the other inputs, counted once for each group.
  std::int64_t dense_entries = 0;
  std::int64_t other_inputs = 0;
  bool is_exact = true;
};

LayerStructure structure_of(const SparseMatrix& arranged);
/// The fields of `sparse_dnn` that describe consecutive layers: all but the rows.
Record describe_layers(std::span<const LayerStructure> layers);

}  // namespace foretune
