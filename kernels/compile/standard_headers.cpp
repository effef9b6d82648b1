#include "kernels/compile/standard_headers.hpp"

#include <array>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

struct Substitute {
  std::string_view name;
  std::string_view c_name;
  /// The toolkit's header under cuda/std that does the work. Without one, NVRTC declares those functions by itself.
  std::string_view device_header;
  /// What moves into the global namespace, or from there into std.
  std::string_view names = {};
};

constexpr std::string_view integer_types =
    "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t intmax_t uintmax_t "
    "int_fast8_t int_fast16_t int_fast32_t int_fast64_t uint_fast8_t uint_fast16_t uint_fast32_t uint_fast64_t "
    "int_least8_t int_least16_t int_least32_t int_least64_t uint_least8_t uint_least16_t uint_least32_t uint_least64_t";
constexpr std::string_view math_functions =
    "abs fabs fabsf sqrt sqrtf cbrt exp expf exp2 expm1 log logf log2 log10 log1p pow powf sin sinf cos cosf tan asin "
    "acos atan atan2 sinh cosh tanh tanhf erf erfc floor ceil round trunc rint fmod fmin fminf fmax fmaxf fma hypot "
    "copysign isnan isinf isfinite";
constexpr std::string_view math_constants = R"(
#ifndef INFINITY
#define INFINITY (__int_as_float(0x7F800000))
#endif
#ifndef NAN
#define NAN (__int_as_float(0x7FC00000))
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.4426950408889634074
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_2_SQRTPI 1.12837916709551257390
#endif
)";

// The toolkit's own header is empty for NVRTC.
constexpr std::string_view float_limits = R"(
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127F
#define FLT_MIN 0x1p-126F
#define FLT_EPSILON 0x1p-23F
#define FLT_MANT_DIG 24
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#endif
)";

constexpr std::array<Substitute, 15> substitutes = {{{"cstdint", "stdint.h", "cstdint", integer_types},
                                                     {"cinttypes", "inttypes.h", "cstdint", integer_types},
                                                     {"cstddef", "stddef.h", "cstddef", "size_t ptrdiff_t"},
                                                     {"climits", "limits.h", "climits"},
                                                     {"cfloat", "float.h", ""},
                                                     {"cassert", "assert.h", ""},
                                                     {"cstdbool", "stdbool.h", ""},
                                                     {"cstdio", "stdio.h", "", "printf"},
                                                     {"cstdlib", "stdlib.h", "", "abs malloc free"},
                                                     {"cstring", "string.h", "", "memcpy memset"},
                                                     {"cmath", "math.h", "", math_functions},
                                                     {"limits", "", "limits"},
                                                     {"type_traits", "", "type_traits"},
                                                     {"utility", "", "utility"},
                                                     {"array", "", "array"}}};

}  // namespace

std::optional<std::string> standard_header(std::string_view name) {
  for (const Substitute& each : substitutes) {
    if (name.empty() || (name != each.name && name != each.c_name)) continue;
    std::string text = "#pragma once\n";
    if (!each.device_header.empty())
      text += concat("#include <cuda/std/", each.device_header,
                     ">\nnamespace cuda::std {}\nnamespace std { using namespace ::cuda::std; }\n");
    for_each_identifier(each.names, [&](std::string_view word) {
      text += each.device_header.empty() ? concat("namespace std { using ::", word, "; }\n")
                                         : concat("using ::cuda::std::", word, ";\n");
    });
    return text.append(each.name == "cmath" ? math_constants : each.name == "cfloat" ? float_limits : "");
  }
  return std::nullopt;
}

}  // namespace foretune
