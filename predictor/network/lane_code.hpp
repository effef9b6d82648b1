// The instructions of a `LaneProgram`, and the scaling of what it computes. Only vector_code.cpp includes this.
#pragma once

#include <cmath>
#include <numeric>
#include <utility>

#include "predictor/network/vector_code.hpp"
#include "predictor/network/vector_types.hpp"

namespace foretune {

template <std::size_t Lanes>
struct LaneCode : Vectors<Lanes> {
  using V = typename Vectors<Lanes>::Reals;
  using I = typename Vectors<Lanes>::Integers;
  using Vectors<Lanes>::load;
  using Vectors<Lanes>::store;

  FORETUNE_INLINE V magnitude(const V& x) { return reinterpret_cast<V>(reinterpret_cast<I>(x) & 0x7FFFFFFF); }
  FORETUNE_INLINE V truncated(const V& x) {
    return magnitude(x) < 0x1p23F ? __builtin_convertvector(__builtin_convertvector(x, I), V) : x;
  }
  FORETUNE_INLINE V rounded_down(const V& x) {
    const V whole = truncated(x);
    return whole > x ? whole - 1 : whole;
  }

  // The instructions that specs seldom apply to parameters.
  static float rare(Op op, float a, float b) {
    const auto whole = [](float x) { return std::abs(x) < 0x1p62F ? static_cast<std::int64_t>(x) : 0; };
    switch (op) {
      case Op::shift_left: return a * std::exp2(b);
      case Op::shift_right: return std::floor(a * std::exp2(-b));
      case Op::gcd: return static_cast<float>(std::gcd(whole(a), whole(b)));
      case Op::log2: return std::log2(a);
      default: return std::sqrt(a);
    }
  }

  template <Op Only>
  FORETUNE_INLINE V compute(const V& a, const V& b, const float* c) {
    const V zero = {};
    const V one = zero + 1;
    V result = a;
    switch (Only) {
      case Op::select: return a != 0 ? b : load(c);
      case Op::both: result = b != 0 ? a : zero; return result != 0 ? one : zero;
      case Op::either: result = b != 0 ? b : a; return result != 0 ? one : zero;
      case Op::add:
      case Op::real_add: return a + b;
      case Op::subtract:
      case Op::real_subtract: return a - b;
      case Op::multiply:
      case Op::real_multiply: return a * b;
      case Op::real_divide: return a / b;
      case Op::divide: return truncated(a / b);
      case Op::remainder: return a - truncated(a / b) * b;
      case Op::ceil_div: return -rounded_down(-a / b);
      case Op::minimum:
      case Op::real_minimum: return a < b ? a : b;
      case Op::maximum:
      case Op::real_maximum: return a < b ? b : a;
      case Op::equal: return a == b ? one : zero;
      case Op::less:
      case Op::real_less: return a < b ? one : zero;
      case Op::less_equal:
      case Op::real_less_equal: return a <= b ? one : zero;
      case Op::floor: return rounded_down(a);
      case Op::next_pow2: return reinterpret_cast<V>((reinterpret_cast<I>(a > 1 ? a : one) + 0x7FFFFF) & 0x7F800000);
      case Op::to_real: return a;
      default:
        for (std::size_t lane = 0; lane < Lanes; ++lane) result[lane] = rare(Only, a[lane], b[lane]);
        return result;
    }
  }

  // Goes through like instructions with no dispatch between them.
  template <Op Only>
  FORETUNE_INLINE const Instruction* run_group(const Instruction* step, const Instruction* end, std::size_t count,
                                               float* registers) {
    do {
      const auto [op, out, a, b, c] = *step;
      float* at = registers;
      do {
        store(at + out, compute<Only>(load(at + a), load(at + b), at + c));
      } while ((at += Lanes) < registers + count);
    } while (++step != end && step->op == Only);
    return step;
  }

  template <std::size_t... Ops>
  FORETUNE_INLINE void run_groups(std::span<const Instruction> code, std::size_t count, float* registers,
                                  std::index_sequence<Ops...> /*all*/) {
    const Instruction* const end = code.data() + code.size();
    for (const Instruction* step = code.data(); step != end;) {
      const auto op = static_cast<std::size_t>(step->op);
      static_cast<void>(
          ((op == Ops && (step = run_group<static_cast<Op>(Ops)>(step, end, count, registers), true)) || ...));
    }
  }

  FORETUNE_INLINE void run(std::span<const Instruction> code, std::size_t count, float* registers) {
    run_groups(code, count, registers, std::make_index_sequence<op_count>());
  }

  FORETUNE_INLINE void broadcast(std::span<const float> values, std::size_t count, float* registers) {
    for (std::size_t lane = 0; lane < count; lane += Lanes) {
      for (std::size_t i = 0; i < values.size(); ++i) store(registers + i * lane_count + lane, values[i] - V{});
    }
  }

  // As `Scaling::operator()`. What is not finite counts as 0.
  FORETUNE_INLINE void scale(const float* lanes, std::size_t count, const Scaling& scaling, float* out) {
    for (std::size_t i = 0; i < count; i += Lanes) {
      const V x = load(lanes + i);
      const V size = magnitude(x) / scaling.unit;
      const I bits = reinterpret_cast<I>(1 + (size < 1e38F ? size : V{}));
      const V mantissa = reinterpret_cast<V>((bits & 0x007FFFFF) | 0x3F800000);
      V logarithm = __builtin_convertvector((bits >> 23) - 127, V);
      log2_series<V>((mantissa - 1) / (mantissa + 1), logarithm);
      V scaled = ((x < 0 ? -logarithm : logarithm) - scaling.mean) * scaling.inverse_deviation;
      scaled = scaled < Scaling::max_deviations ? scaled : V{} + Scaling::max_deviations;
      store(out + i, scaled > -Scaling::max_deviations ? scaled : V{} - Scaling::max_deviations);
    }
  }
};

}  // namespace foretune
