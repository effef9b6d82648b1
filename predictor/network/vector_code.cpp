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

  // Keeps Rows x Columns vectors of y in registers. `used` lists the columns of x to visit.
  template <std::size_t Rows, std::size_t Columns, typename Indices>
  FORETUNE_INLINE void tile(const MatrixView& x, const Indices& used, std::size_t used_count, const float* weights,
                            std::size_t outputs, float* y) {
    std::array<V, Rows * Columns> sums;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = load(y + i / Columns * outputs + i % Columns * Lanes);
    for (std::size_t k = 0; k < used_count; ++k) {
      const float* inputs = x.values + used[k] * x.column_stride;
      const float* row = weights + used[k] * outputs;
#pragma GCC unroll 32
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] += inputs[i / Columns * x.row_stride] * load(row + i % Columns * Lanes);
    }
#pragma GCC unroll 32
    for (std::size_t i = 0; i < sums.size(); ++i) store(y + i / Columns * outputs + i % Columns * Lanes, sums[i]);
  }

  template <std::size_t Rows, std::size_t Columns, typename Indices>
  FORETUNE_INLINE void strip(const MatrixView& x, const Indices& used, std::size_t used_count, const float* weights,
                             std::size_t outputs, float* y, std::size_t column = 0) {
    for (; column + Columns * Lanes <= outputs; column += Columns * Lanes) {
      tile<Rows, Columns>(x, used, used_count, weights + column, outputs, y + column);
    }
    if constexpr (Columns > 1) strip<Rows, Columns / 2>(x, used, used_count, weights, outputs, y, column);
  }

  struct EveryInput {
    std::size_t operator[](std::size_t k) const { return k; }
  };

  FORETUNE_INLINE void multiply_add(MatrixView x, const float* weights, std::size_t outputs, float* y) {
    constexpr std::size_t wide = Lanes == 16 ? 4 : 2;  // AVX-512 has twice the registers
    // With eight sums, each addition would wait for the one before it.
    for (; Lanes == 8 && x.rows >= 6 && x.rows != 8; x.rows -= 6, x.values += 6 * x.row_stride, y += 6 * outputs)
      strip<6, wide>(x, EveryInput{}, x.columns, weights, outputs, y);
    for (; x.rows >= 4; x.rows -= 4, x.values += 4 * x.row_stride, y += 4 * outputs)
      strip<4, wide>(x, EveryInput{}, x.columns, weights, outputs, y);
    if (x.rows >= 2) {
      strip<2, 4>(x, EveryInput{}, x.columns, weights, outputs, y);
      x.values += 2 * x.row_stride;
      y += 2 * outputs;
    }
    std::array<std::uint32_t, 256> used;
    for (std::size_t first = 0; x.rows % 2 == 1 && first < x.columns; first += used.size()) {
      std::size_t count = 0;
      for (std::size_t k = first; k < std::min(x.columns, first + used.size()); ++k) {
        used[count] = static_cast<std::uint32_t>(k);
        count += x.values[k * x.column_stride] != 0 ? 1 : 0;
      }
      strip<1, 8>(x, used, count, weights, outputs, y);
    }
  }

  FORETUNE_INLINE void fill_rows(const float* base, std::size_t width, std::size_t rows, float* y) {
    for (std::size_t i = 0; i < width; i += Lanes) {
      const V piece = load(base + i);
      for (std::size_t row = 0; row < rows; ++row) store(y + row * width + i, piece);
    }
  }
  template <std::size_t Columns>
  FORETUNE_INLINE void add_strip(const float* table, std::span<const std::uint32_t> symbols, std::size_t width,
                                 float* y, std::size_t column = 0) {
    for (; column + Columns * Lanes <= width; column += Columns * Lanes) {
      std::array<V, Columns> sums;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Columns; ++i) sums[i] = load(y + column + i * Lanes);
      for (std::size_t k = 0; k < symbols.size() && symbols[k] != no_symbol; ++k) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < Columns; ++i) sums[i] += load(table + symbols[k] * width + column + i * Lanes);
      }
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Columns; ++i) store(y + column + i * Lanes, sums[i]);
    }
    if constexpr (Columns > 1) add_strip<Columns / 2>(table, symbols, width, y, column);
  }
  FORETUNE_INLINE void add_rows(const float* table, std::span<const std::uint32_t> symbols, std::size_t width,
                                float* y) {
    add_strip<4>(table, symbols, width, y);
  }
  FORETUNE_INLINE void add(const float* x, std::size_t count, float* y) {
    for (std::size_t i = 0; i < count; i += Lanes) store(y + i, load(y + i) + load(x + i));
  }
  FORETUNE_INLINE void multiply(const float* x, std::size_t count, float* y) {
    for (std::size_t i = 0; i < count; i += Lanes) store(y + i, load(y + i) * load(x + i));
  }
  FORETUNE_INLINE void silu(float* x, std::size_t count) {
    for (std::size_t i = 0; i < count; i += Lanes) store(x + i, load(x + i) * sigmoid(load(x + i)));
  }
  FORETUNE_INLINE void silu_with_slope(float* x, std::size_t count, float* slope) {
    for (std::size_t i = 0; i < count; i += Lanes) {
      const V gate = sigmoid(load(x + i));
      const V y = load(x + i) * gate;
      store(x + i, y);
      store(slope + i, gate + y * (1 - gate));
    }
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

// Each entry is a function with the instruction set's attribute, into which the template's code is inlined.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and an attribute
#define FORETUNE_VECTOR_CODE(Name, lanes, target)                    \
  struct Name {                                                      \
    template <auto Function, typename Result, typename... Arguments> \
    target static Result call(Arguments... arguments) {              \
      return Function(arguments...);                                 \
    }                                                                \
    static VectorCode table(std::string_view name) {                 \
      using C = Code<lanes>;                                         \
      return {name,                                                  \
              call<C::multiply_add>,                                 \
              call<C::fill_rows>,                                    \
              call<C::add_rows>,                                     \
              call<C::add>,                                          \
              call<C::multiply>,                                     \
              call<C::silu>,                                         \
              call<C::silu_with_slope>,                              \
              call<C::tanh>,                                         \
              call<C::gru>,                                          \
              call<C::dot>,                                          \
              call<LaneCode<lanes>::broadcast>,                      \
              call<LaneCode<lanes>::run>,                            \
              call<LaneCode<lanes>::scale>};                         \
    }                                                                \
  };
// NOLINTEND(bugprone-macro-parentheses)

FORETUNE_VECTOR_CODE(Portable, 4, )
#ifdef __x86_64__
FORETUNE_VECTOR_CODE(Avx2, 8, [[gnu::target("avx2,fma")]])
FORETUNE_VECTOR_CODE(Avx512, 16, [[gnu::target("avx512f,avx512dq,fma")]])
#endif

}  // namespace

std::span<const VectorCode> supported_vector_code() {
  static const std::vector<VectorCode> supported = [] {
    std::vector<VectorCode> sets;
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
      sets.push_back(Avx512::table("AVX-512"));
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(Avx2::table("AVX2"));
#endif
    sets.push_back(Portable::table("portable"));
    return sets;
  }();
  return supported;
}

}  // namespace foretune
