#pragma once

#include "datasets/table.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// Learns from those of the `chosen` sweeps that have a time of the vendor's library. The result has no name if they
/// are too few on any of the devices. The model has its encoding.
VendorModel fit_vendor(const Model& model, const Table& table, const std::vector<std::size_t>& chosen);

}  // namespace foretune
