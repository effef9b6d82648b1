// The compiler's own vectors, for code that is compiled once for each instruction set.
#pragma once

#include <cstddef>
#include <cstring>

// Such code is inlined into functions that carry an instruction set, so no vector crosses a call.
#define FORETUNE_INLINE [[gnu::always_inline]] static inline

namespace foretune {

template <std::size_t Lanes>
struct Vectors;

// NOLINTBEGIN(modernize-use-using): GCC drops the attribute from an alias
#define FORETUNE_VECTORS(lanes)                                                              \
  template <>                                                                                \
  struct Vectors<lanes> {                                                                    \
    typedef float Reals __attribute__((vector_size(4 * (lanes))));                           \
    typedef int Integers __attribute__((vector_size(4 * (lanes))));                          \
    FORETUNE_INLINE Reals load(const float* from) {                                          \
      Reals v;                                                                               \
      std::memcpy(&v, from, sizeof v);                                                       \
      return v;                                                                              \
    }                                                                                        \
    FORETUNE_INLINE void store(float* to, const Reals& v) { std::memcpy(to, &v, sizeof v); } \
  };
FORETUNE_VECTORS(4)
FORETUNE_VECTORS(8)
FORETUNE_VECTORS(16)
// NOLINTEND(modernize-use-using)

}  // namespace foretune
