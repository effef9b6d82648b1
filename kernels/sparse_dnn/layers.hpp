// Sources of layers, and the checks on what they give.
#pragma once

#include "foretune/sparse_dnn.hpp"

namespace foretune {

/// Each throws InputError. Layers are counted from 0, and from 1 in messages.
void check_network(const SparseLayers& layers, LayerRule rule);
SparseMatrix checked_layer(const SparseLayers& layers, std::int64_t index);
void check_fit(std::int64_t index, std::int64_t inputs, std::int64_t earlier_outputs);
/// Returns the largest magnitude.
float check_input(const SparseMatrix& input, std::int64_t neurons);

/// Layers that all have the pattern of a pruned matrix, whose rows are outputs, each with random weights of its own.
/// An output's weights add up to about 1, so rows neither die nor reach the cap.
SparseLayers layers_like(const SparseMatrix& pattern, std::int64_t count);

}  // namespace foretune
