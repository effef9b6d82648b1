// The instructions of a `LaneProgram`, and the scaling of what it computes. Only vector_code.cpp includes this.
#pragma once

#include <cmath>
#include <numeric>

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

  FORETUNE_INLINE void run(std::span<const Instruction> code, float* registers) {
    const V zero = {};
    const V one = zero + 1;
    for (const Instruction& step : code) {
      for (float* at = registers; at < registers + lane_count; at += Lanes) {
        const V a = load(at + step.a * lane_count);
        const V b = load(at + step.b * lane_count);
        V result = a;
        switch (step.op) {
          case Op::select: result = a != 0 ? b : load(at + step.c * lane_count); break;
          case Op::both:
            result = b != 0 ? a : zero;
            result = result != 0 ? one : zero;
            break;
          case Op::either:
            result = b != 0 ? b : a;
            result = result != 0 ? one : zero;
            break;
          case Op::add:
          case Op::real_add: result = a + b; break;
          case Op::subtract:
          case Op::real_subtract: result = a - b; break;
          case Op::multiply:
          case Op::real_multiply: result = a * b; break;
          case Op::real_divide: result = a / b; break;
          case Op::divide: result = truncated(a / b); break;
          case Op::remainder: result = a - truncated(a / b) * b; break;
          case Op::ceil_div: result = -rounded_down(-a / b); break;
          case Op::minimum:
          case Op::real_minimum: result = a < b ? a : b; break;
          case Op::maximum:
          case Op::real_maximum: result = a < b ? b : a; break;
          case Op::equal: result = a == b ? one : zero; break;
          case Op::less:
          case Op::real_less: result = a < b ? one : zero; break;
          case Op::less_equal:
          case Op::real_less_equal: result = a <= b ? one : zero; break;
          case Op::floor: result = rounded_down(a); break;
          case Op::next_pow2:
            result = reinterpret_cast<V>((reinterpret_cast<I>(a > 1 ? a : one) + 0x7FFFFF) & 0x7F800000);
            break;
          case Op::to_real: break;
          default:
            for (std::size_t lane = 0; lane < Lanes; ++lane)
              at[step.out * lane_count + lane] =
                  rare(step.op, at[step.a * lane_count + lane], at[step.b * lane_count + lane]);
            continue;
        }
        store(at + step.out * lane_count, result);
      }
    }
  }

  // As `Scaling::operator()`. What is not finite counts as 0.
  FORETUNE_INLINE void scale(const float* lanes, const Scaling& scaling, float* out) {
    for (std::size_t i = 0; i < lane_count; i += Lanes) {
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
