// One channel's filter, sliding along its signal. Callers unroll their loops, so that sliding only renames registers.
#pragma once

#include "kernels/device/activation.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/divisor.cuh"
#include "kernels/device/vectors.cuh"

using Element = DTYPE;

// The argument `shape`. A stretch is the part of a sequence that leaves one set of partial sums.
struct Shape {
  i64 line_pitch, sequence_pitch;
  int length, span, is_wide;
  Divisor channels, stretches, slices;
};

class Window {
 public:
  // The gradients of the taps, and then of the bias.
  float sums[TAPS + 1] = {};

  DEVICE void load(const Element* filters, const Element* biases, int channel) {
#pragma unroll
    for (int i = 0; i < TAPS; ++i) taps_[i] = load_vector<1, true>(filters + channel * TAPS + i)[0];
    bias_ = load_vector_or_zero<1>(biases + channel, biases != nullptr)[0];
  }

  DEVICE void take(float sample) { push(samples_, sample); }

  // At the last sample taken.
  DEVICE float output() const { return SILU ? activated<Activation::silu>(sum()) : sum(); }

  // Takes that output's gradient, and returns the gradient of the oldest sample in the window.
  DEVICE float back(float gradient, bool is_own) {
    if (SILU) {
      const float x = sum();
      const float gate = gated(1, -1.44269504F * x);
      gradient *= gate * (1 + x - x * gate);
    }
    push(gradients_, gradient);
    float total = 0;
#pragma unroll
    for (int i = 0; i < TAPS; ++i) {
      total += taps_[i] * gradients_[TAPS - 1 - i];
      if (is_own) sums[i] += gradient * samples_[i];
    }
    if (is_own) sums[TAPS] += gradient;
    return total;
  }

 private:
  static DEVICE void push(float (&values)[TAPS], float newest) {
#pragma unroll
    for (int i = 0; i < TAPS; ++i) values[i] = i + 1 < TAPS ? values[(i + 1) % TAPS] : newest;
  }

  DEVICE float sum() const {
    float total = bias_;
#pragma unroll
    for (int i = 0; i < TAPS; ++i) total += taps_[i] * samples_[i];
    return total;
  }

  float taps_[TAPS], bias_;
  float samples_[TAPS] = {}, gradients_[TAPS] = {};
};
