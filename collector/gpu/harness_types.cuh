// Shared by harness.cu and the host code that launches it.
#pragma once

namespace foretune::harness {

/// Bytes on each side of a buffer that a kernel must leave alone.
constexpr unsigned guard_bytes = 4096;
/// Repeated, this is a NaN in fp16, bf16 and fp32 that no arithmetic produces.
constexpr unsigned poison_word = 0xFFDBFFDBU;
constexpr int max_regions = 16;

enum class Contents : int { output, updated, workspace, counters };

/// Memory that a candidate writes.
struct Region {
  unsigned long long data;
  unsigned long long bytes;
  /// For an output: the reference's result, and the sum of its squares.
  unsigned long long expected;
  unsigned long long sum_of_squares;
  /// For one that is updated in place: its first contents, guards included.
  unsigned long long initial;
  Contents contents;
  int type;
  float tolerance;
};

struct Regions {
  Region at[max_regions];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no <array>
};

enum Flaw : unsigned { wrote_outside = 1, left_unwritten = 2, wrote_nan = 4, wrote_wrong = 8, left_counters = 16 };

struct Verdict {
  unsigned flaws;
  /// The bits of the largest error, which order as integers do.
  unsigned error;
  /// One of the flawed regions, and an element of it.
  unsigned long long place;
};
constexpr int place_region_shift = 56;

enum class Fill : int { normal, uniform, constant, iota };

}  // namespace foretune::harness
