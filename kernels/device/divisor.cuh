#pragma once

#include "kernels/device/integers.cuh"

struct QuotientRemainder {
  int quotient;
  int remainder;
};

// The spec's type `divisor`: divides numbers from 0 to 2^31 - 1 with one multiplication.
struct Divisor {
  int value;
  u32 multiplier;
  u32 shift;

  DEVICE QuotientRemainder divide(int dividend) const {
    const int quotient = (__umulhi(dividend, multiplier) + dividend) >> shift;
    return {quotient, dividend - quotient * value};
  }
};
