#pragma once

#include <map>

#include "foretune/sparse_dnn.hpp"

namespace foretune {

/// A network by cuSPARSE's fastest algorithm, with dead rows dropped and timed as `SparseNetwork` is.
/// Returns the answer after each of `depths` layers, which rise.
std::map<std::int64_t, Inference> infer_with_cusparse(const SparseLayers& layers, LayerRule rule,
                                                      const SparseMatrix& input,
                                                      const std::vector<std::int64_t>& depths);

}  // namespace foretune
