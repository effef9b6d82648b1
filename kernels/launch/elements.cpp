#include "kernels/launch/elements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// A 16-bit format with `Fraction` bits of fraction: 10 for fp16, 7 for bf16.
template <int Fraction>
struct Narrow {
  static constexpr int infinity = (0x7FFF >> Fraction) << Fraction;
  static constexpr int min_exponent = 2 - (1 << (14 - Fraction));

  explicit Narrow(double value = 0) {
    int magnitude = std::isnan(value) ? 0x7FFF : infinity;
    if (std::isfinite(value)) {
      const int exponent = std::max(value == 0 ? min_exponent : std::ilogb(value), min_exponent);
      // A fraction that rounds up to the next power of two carries into the exponent by itself.
      const auto fraction = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), Fraction - exponent)));
      magnitude = std::min(((exponent - min_exponent) << Fraction) + fraction, infinity);
    }
    bits = static_cast<std::uint16_t>((std::signbit(value) ? 0x8000 : 0) | magnitude);
  }

  explicit operator double() const {
    const int magnitude = bits & 0x7FFF;
    const int steps = std::max((magnitude >> Fraction) - 1, 0);
    const double value = magnitude > infinity ? std::numeric_limits<double>::quiet_NaN()
                         : magnitude == infinity
                             ? std::numeric_limits<double>::infinity()
                             : std::ldexp(magnitude - (steps << Fraction), steps + min_exponent - Fraction);
    return (bits & 0x8000) != 0 ? -value : value;
  }

  std::uint16_t bits;
};

template <typename Visit>
auto with_type(ElementType type, Visit visit) {
  switch (type) {
    case ElementType::fp16: return visit(Narrow<10>{});
    case ElementType::bf16: return visit(Narrow<7>{});
    case ElementType::fp32: return visit(float{});
    case ElementType::fp64: return visit(double{});
    case ElementType::int8: return visit(std::int8_t{});
    case ElementType::uint8: return visit(std::uint8_t{});
    case ElementType::int16: return visit(std::int16_t{});
    case ElementType::uint16: return visit(std::uint16_t{});
    case ElementType::int32: return visit(std::int32_t{});
    case ElementType::uint32: return visit(std::uint32_t{});
    case ElementType::int64: return visit(std::int64_t{});
    default: return visit(std::uint64_t{});
  }
}

}  // namespace

void store_element(ElementType type, double value, void* elements, std::size_t index) {
  with_type(type, [&](auto element) {
    element = static_cast<decltype(element)>(value);
    std::memcpy(static_cast<char*>(elements) + index * sizeof element, &element, sizeof element);
  });
}

void store_elements(ElementType type, std::span<const float> values, void* elements) {
  if (type == ElementType::fp32) {
    std::copy(values.begin(), values.end(), static_cast<float*>(elements));
    return;
  }
  auto* halves = static_cast<std::uint16_t*>(elements);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(values[i]);
    const std::uint32_t magnitude = bits & 0x7FFFFFFF;
    if (type == ElementType::fp16 && magnitude >= 0x38800000 && magnitude < 0x477FF000) {  // a normal number
      halves[i] = static_cast<std::uint16_t>((bits >> 16 & 0x8000) |
                                             (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13);
    } else if (type == ElementType::bf16 && magnitude <= 0x7F800000) {  // any but a NaN
      halves[i] = static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    } else if (bits == 0) {
      halves[i] = 0;
    } else {
      store_element(type, values[i], elements, i);
    }
  }
}

ElementType element_type_of(DataType type) { return element_type_named(to_string(type)); }

ElementType element_type_named(std::string_view name) {
  if (const auto index = index_named(element_types, name)) return static_cast<ElementType>(*index);
  throw InputError(unknown_name("type", name, names_of(element_types)));
}

double load_element(ElementType type, const void* elements, std::size_t index) {
  return with_type(type, [&](auto element) {
    std::memcpy(static_cast<void*>(&element), static_cast<const char*>(elements) + index * sizeof element,
                sizeof element);
    return static_cast<double>(element);
  });
}

}  // namespace foretune
