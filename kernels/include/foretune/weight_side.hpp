#pragma once

#include <cstdint>

namespace foretune {

enum class WeightSide : std::uint8_t {
  /// output[m][outputs] = input[m][inputs] times the transpose of the weights, as in a linear layer.
  right,
  /// output[outputs][m] = the weights times input[inputs][m].
  left,
};

}  // namespace foretune
