// The floating-point formats, named as a spec names them.
#pragma once

#include "kernels/device/integers.cuh"

struct fp16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
using fp32 = float;

template <typename A, typename B>
constexpr bool is_same = false;
template <typename A>
constexpr bool is_same<A, A> = true;

DEVICE float to_float(float x) { return x; }
DEVICE float to_float(bf16 x) { return __uint_as_float(u32{x.bits} << 16); }
DEVICE float to_float(fp16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

// The types that tensor cores and packed instructions take. Each such instruction has one form for fp16 and one for
// bf16, so any other type must not compile.
template <typename T>
struct HalfFormat;
template <>
struct HalfFormat<fp16> {};
template <>
struct HalfFormat<bf16> {};
template <typename T>
DEVICE void require_half() {
  static_assert(sizeof(HalfFormat<T>) > 0);
}

// Two 16-bit numbers in one word, the first in the low half.
template <typename T>
DEVICE u32 pack(float low, float high) {
  require_half<T>();
  u32 pair;
  if constexpr (is_same<T, fp16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

template <typename T>
DEVICE u32 add_pairs(u32 a, u32 b) {
  require_half<T>();
  if constexpr (is_same<T, fp16>) {
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("add.rn.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  }
  return a;
}

// It keeps a NaN.
template <typename T>
DEVICE u32 max_of_pairs(u32 a, u32 b) {
  require_half<T>();
  if constexpr (is_same<T, fp16>) {
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  }
  return a;
}

template <typename T>
DEVICE float2 unpack(u32 pair) {
  return {to_float(T{static_cast<u16>(pair)}), to_float(T{static_cast<u16>(pair >> 16)})};
}

template <typename T>
DEVICE T from_float(float x) {
  if constexpr (is_same<T, float>) {
    return x;
  } else {
    return {static_cast<u16>(pack<T>(x, 0))};
  }
}
