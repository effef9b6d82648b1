// Reads and writes elements of any type on the host.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "foretune/gpu.hpp"
#include "predictor/spec/element_type.hpp"

namespace foretune {

/// Rounds to nearest, ties to even.
void store_element(ElementType type, double value, void* elements, std::size_t index);
double load_element(ElementType type, const void* elements, std::size_t index);

/// Many at once, and much faster. The type is fp16, bf16 or fp32.
void store_elements(ElementType type, std::span<const float> values, void* elements);

ElementType element_type_of(DataType type);
/// Throws InputError for a word that is no type.
ElementType element_type_named(std::string_view name);

}  // namespace foretune
