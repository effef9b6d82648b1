#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace foretune {

/// The types of buffer elements and scalar arguments, in the order of `element_types`.
enum class ElementType : std::uint8_t {
  fp16,
  bf16,
  fp32,
  fp64,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64
};

struct ElementTypeInfo {
  std::string_view name;
  std::size_t bytes;
};

inline constexpr std::array<ElementTypeInfo, 12> element_types = {{{"fp16", 2},
                                                                   {"bf16", 2},
                                                                   {"fp32", 4},
                                                                   {"fp64", 8},
                                                                   {"int8", 1},
                                                                   {"uint8", 1},
                                                                   {"int16", 2},
                                                                   {"uint16", 2},
                                                                   {"int32", 4},
                                                                   {"uint32", 4},
                                                                   {"int64", 8},
                                                                   {"uint64", 8}}};

constexpr std::size_t size_of(ElementType type) { return element_types[static_cast<std::size_t>(type)].bytes; }
constexpr std::string_view to_string(ElementType type) { return element_types[static_cast<std::size_t>(type)].name; }
constexpr bool is_floating(ElementType type) { return type <= ElementType::fp64; }

}  // namespace foretune
