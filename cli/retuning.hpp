// Moves a model to a new GPU on a small budget, by measuring what it is least sure of.
#pragma once

#include <functional>

#include "cli/collecting.hpp"

namespace foretune {

/// Trains on the database from the given model file into --out. Throws if that fails.
using Retrain = std::function<void(const std::string& from, const std::string& device)>;

struct Retuned {
  std::string device;
  std::size_t measurements = 0;
  /// Complete sweeps of problems that are kept out of training.
  std::size_t examined = 0;
};

/// Spends --budget or --measurements, and leaves the model in --out.
Retuned retune(const Arguments& arguments, const Retrain& retrain);

}  // namespace foretune
