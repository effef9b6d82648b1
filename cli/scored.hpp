#pragma once

#include "cli/comparison.hpp"
#include "cli/inputs.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

/// The model and the measurements that a command line names, compared. Throws InputError.
struct Scored {
  Scored(const Target& target, const Arguments& arguments);
  /// The comparison points into the table.
  Scored(const Scored&) = delete;
  Scored& operator=(const Scored&) = delete;

  std::string device_list() const {
    return devices.size() > 3 ? concat(devices.size(), " devices") : join(devices, ", ");
  }

  Table table;
  /// For each of the table's devices.
  std::vector<Predictor> predictors;
  std::vector<std::string> devices;
  Comparison comparison;
};

}  // namespace foretune
