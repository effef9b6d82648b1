// The functions that an epilogue applies to its sums. All keep a NaN.
#pragma once

#include "kernels/device/numbers.cuh"

enum class Activation { none, relu6, silu, gelu };

DEVICE float rectified(float x) {
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
  return x;
}

DEVICE float capped(float x, float cap) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(cap));
  return x;
}

// x / (1 + 2^exponent), in two instructions of the special function unit.
DEVICE float gated(float x, float exponent) {
  float gate;
  asm("{ ex2.approx.ftz.f32 %0, %1; add.f32 %0, %0, 0f3F800000; rcp.approx.ftz.f32 %0, %0; }"
      : "=f"(gate)
      : "f"(exponent));
  return x * gate;
}

template <Activation Function>
DEVICE float activated(float x) {
  if constexpr (Function == Activation::relu6) {
    return capped(rectified(x), 6);
  } else if constexpr (Function == Activation::silu) {
    return gated(x, -1.44269504F * x);
  } else if constexpr (Function == Activation::gelu) {
    // The polynomial is a minimax fit of the normal distribution's log odds. The result is within 4e-6 of the
    // definition by erf.
    const float square = x * x;
    return gated(x, x * (-2.3020454F +
                         square * (-0.10522669F +
                                   square * (0.00036027463F + square * (8.8238112e-05F + square * -3.2289875e-06F)))));
  } else {
    return x;
  }
}
