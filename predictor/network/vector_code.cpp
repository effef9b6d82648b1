#include "predictor/network/vector_code.hpp"

#include <algorithm>
#include <array>
#include "predictor/network/lane_code.hpp"

namespace foretune {
namespace {

template <std::size_t Lanes>
struct Code : Vectors<Lanes> {
  using V = typename Vectors<Lanes>::Reals;
  using I = typename Vectors<Lanes>::Integers;

  using Vectors<Lanes>::load;
  using Vectors<Lanes>::store;

  FORETUNE_INLINE V sigmoid(const V& x) {
    const V limit = V{} + 40;
    V power = x * -1.44269504F;
    power = power < limit ? power : limit;
    power = power > -limit ? power : -limit;
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
    const V shifted = power + 12582912.0F;
    const V f = power - (shifted - 12582912.0F);
    const V fraction = 1 + f * (0.69314718F + f * (0.24022651F + f * (0.05550411F + f * (0.00967F + f * 0.00134F))));
    return 1 / (1 + reinterpret_cast<V>(reinterpret_cast<I>(fraction) + (reinterpret_cast<I>(shifted) << 23)));
  }
  FORETUNE_INLINE V tanh_of(const V& x) { return 2 * sigmoid(2 * x) - 1; }

  // Keeps Rows x Columns vectors of y in registers. `used` lists the inputs to visit.
  template <std::size_t Rows, std::size_t Columns, typename Indices>
  FORETUNE_INLINE void tile(const float* x, std::size_t inputs, const Indices& used, std::size_t used_count,
                            const float* weights, std::size_t outputs, float* y) {
    std::array<V, Rows * Columns> sums;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = load(y + i / Columns * outputs + i % Columns * Lanes);
    for (std::size_t k = 0; k < used_count; ++k) {
      const std::size_t input = used[k];
#pragma GCC unroll 32
      for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] += x[i / Columns * inputs + input] * load(weights + input * outputs + i % Columns * Lanes);
      }
    }
#pragma GCC unroll 32
    for (std::size_t i = 0; i < sums.size(); ++i) store(y + i / Columns * outputs + i % Columns * Lanes, sums[i]);
  }

  template <std::size_t Rows, std::size_t Columns, typename Indices>
  FORETUNE_INLINE void strip(const float* x, std::size_t inputs, const Indices& used, std::size_t used_count,
                             const float* weights, std::size_t outputs, float* y, std::size_t column = 0) {
    for (; column + Columns * Lanes <= outputs; column += Columns * Lanes) {
      tile<Rows, Columns>(x, inputs, used, used_count, weights + column, outputs, y + column);
    }
    if constexpr (Columns > 1) strip<Rows, Columns / 2>(x, inputs, used, used_count, weights, outputs, y, column);
  }

  struct EveryInput {
    std::size_t operator[](std::size_t k) const { return k; }
  };

  FORETUNE_INLINE void multiply_add(const float* x, std::size_t rows, std::size_t inputs, const float* weights,
                                    std::size_t outputs, float* y) {
    constexpr std::size_t wide = Lanes == 16 ? 4 : 2;  // AVX-512 has twice the registers
    for (; rows >= 4; rows -= 4, x += 4 * inputs, y += 4 * outputs)
      strip<4, wide>(x, inputs, EveryInput{}, inputs, weights, outputs, y);
    if (rows >= 2) {
      strip<2, 4>(x, inputs, EveryInput{}, inputs, weights, outputs, y);
      x += 2 * inputs;
      y += 2 * outputs;
    }
    std::array<std::uint32_t, 256> used;
    for (std::size_t first = 0; rows % 2 == 1 && first < inputs; first += used.size()) {
      std::size_t count = 0;
      for (std::size_t k = first; k < std::min(inputs, first + used.size()); ++k) {
        used[count] = static_cast<std::uint32_t>(k);
        count += x[k] != 0 ? 1 : 0;
      }
      strip<1, 8>(x, inputs, used, count, weights, outputs, y);
    }
  }

  FORETUNE_INLINE void add(const float* x, std::size_t count, float* y) {
    for (std::size_t i = 0; i < count; i += Lanes) store(y + i, load(y + i) + load(x + i));
  }
  FORETUNE_INLINE void silu(float* x, std::size_t count) {
    for (std::size_t i = 0; i < count; i += Lanes) store(x + i, load(x + i) * sigmoid(load(x + i)));
  }
  FORETUNE_INLINE void tanh(float* x, std::size_t count) {
    for (std::size_t i = 0; i < count; i += Lanes) store(x + i, tanh_of(load(x + i)));
  }

  FORETUNE_INLINE void gru(const float* context, const float* token, const float* recurrent, const float* state,
                           std::size_t width, float* next) {
    for (std::size_t r = 0; r < width; r += Lanes) {
      const std::size_t z = r + width;
      const std::size_t n = z + width;
      const V reset = sigmoid(load(context + r) + load(token + r) + load(recurrent + r));
      const V update = sigmoid(load(context + z) + load(token + z) + load(recurrent + z));
      const V candidate = tanh_of(load(context + n) + load(token + n) + reset * load(recurrent + n));
      store(next + r, candidate + update * (load(state + r) - candidate));
    }
  }

  FORETUNE_INLINE float dot(const float* a, const float* b, std::size_t count) {
    V sums{};
    for (std::size_t i = 0; i < count; i += Lanes) sums += load(a + i) * load(b + i);
    std::array<Vectors<4>::Reals, Lanes / 4> parts;
    std::memcpy(parts.data(), &sums, sizeof sums);
    for (std::size_t i = 1; i < parts.size(); ++i) parts[0] += parts[i];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and an attribute
#define FORETUNE_VECTOR_CODE(Name, lanes, target)                                                                \
  struct Name {                                                                                                  \
    target static void multiply_add(const float* x, std::size_t rows, std::size_t inputs, const float* weights,  \
                                    std::size_t outputs, float* y) {                                             \
      Code<lanes>::multiply_add(x, rows, inputs, weights, outputs, y);                                           \
    }                                                                                                            \
    target static void add(const float* x, std::size_t count, float* y) { Code<lanes>::add(x, count, y); }       \
    target static void silu(float* x, std::size_t count) { Code<lanes>::silu(x, count); }                        \
    target static void tanh(float* x, std::size_t count) { Code<lanes>::tanh(x, count); }                        \
    target static void gru(const float* context, const float* token, const float* recurrent, const float* state, \
                           std::size_t width, float* next) {                                                     \
      Code<lanes>::gru(context, token, recurrent, state, width, next);                                           \
    }                                                                                                            \
    target static float dot(const float* a, const float* b, std::size_t count) {                                 \
      return Code<lanes>::dot(a, b, count);                                                                      \
    }                                                                                                            \
    target static void run_lanes(std::span<const Instruction> code, float* registers) {                          \
      LaneCode<lanes>::run(code, registers);                                                                     \
    }                                                                                                            \
    target static void scale(const float* values, const Scaling& scaling, float* out) {                          \
      LaneCode<lanes>::scale(values, scaling, out);                                                              \
    }                                                                                                            \
  };
// NOLINTEND(bugprone-macro-parentheses)

FORETUNE_VECTOR_CODE(Portable, 4, )
#ifdef __x86_64__
FORETUNE_VECTOR_CODE(Avx2, 8, [[gnu::target("avx2,fma")]])
FORETUNE_VECTOR_CODE(Avx512, 16, [[gnu::target("avx512f,avx512dq,fma")]])
#endif

template <typename Set>
VectorCode table(std::string_view name) {
  return {name, Set::multiply_add, Set::add, Set::silu, Set::tanh, Set::gru, Set::dot, Set::run_lanes, Set::scale};
}

}  // namespace

std::span<const VectorCode> supported_vector_code() {
  static const std::vector<VectorCode> supported = [] {
    std::vector<VectorCode> sets;
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
      sets.push_back(table<Avx512>("AVX-512"));
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(table<Avx2>("AVX2"));
#endif
    sets.push_back(table<Portable>("portable"));
    return sets;
  }();
  return supported;
}

}  // namespace foretune
