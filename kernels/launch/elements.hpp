// Reads and writes elements of any type on the host.
#pragma once

#include <cstddef>

#include "predictor/spec/element_type.hpp"

namespace foretune {

/// Rounds to nearest, ties to even.
void store_element(ElementType type, double value, void* elements, std::size_t index);
double load_element(ElementType type, const void* elements, std::size_t index);

}  // namespace foretune
