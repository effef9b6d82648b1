#pragma once

#include <cstdint>

namespace foretune::python {

/// An argument of one of the library's functions, as python/foretune/_call.py packs it.
struct Packed {
  enum class Kind : std::int32_t { none, integer, real, word, host_array, device_array };

  Kind kind;
  /// Of an array, its ElementType.
  std::int32_t type;
  /// The number, or the address.
  std::int64_t bits;
  std::int64_t count;
};

}  // namespace foretune::python
