// What a table of measurements says about its parameters.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "datasets/table.hpp"

namespace foretune::tuner {

struct Importance {
  std::size_t parameter;
  /// The value that it is best held at.
  std::uint16_t value;
  /// With timings, the share of optimum that is lost by holding it there while the others are tuned. A problem for
  /// which that value is not valid loses nothing. Without timings, the share of winners that have another value.
  double loss;
};

/// The most important first.
std::vector<Importance> rank_parameters(const Table& table);

/// A numeric field or a feature of the problem.
struct Quantity {
  std::string name;
  /// For each sweep.
  std::vector<double> values;
};

/// Those that vary, and first those that best tell apart the winners' values of `parameter`.
std::vector<Quantity> telling_quantities(const Table& table, std::size_t parameter);

}  // namespace foretune::tuner
