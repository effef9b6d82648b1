// The kernels that surround a candidate. Their names start with foretune_, which is how the timer knows them.
#include "collector/gpu/harness_types.cuh"
#include "kernels/device/integers.cuh"

using namespace foretune::harness;

// The kernels' own number types need sm_80, and a user's kernel may be measured on an older GPU.
struct Half {
  u16 bits;

  Half() = default;
  DEVICE explicit Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  DEVICE float wide() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};

struct BrainFloat {
  u16 bits;

  BrainFloat() = default;
  // Rounds a finite number to the nearest, and a tie to the even one.
  DEVICE explicit BrainFloat(float x) : bits((__float_as_uint(x) + 0x7FFF + (__float_as_uint(x) >> 16 & 1)) >> 16) {}
  DEVICE float wide() const { return __uint_as_float(u32{bits} << 16); }
};

#define FOR_EACH(i, count) \
  for (u64 i = blockIdx.x * u64{blockDim.x} + threadIdx.x; i < (count); i += u64{gridDim.x} * blockDim.x)

// Calls `visit` with a null pointer of the type that has this ElementType's number.
template <typename Visit>
DEVICE void with_type(int type, Visit visit) {
  switch (type) {
    case 0: return visit(static_cast<Half*>(nullptr));
    case 1: return visit(static_cast<BrainFloat*>(nullptr));
    case 2: return visit(static_cast<float*>(nullptr));
    case 3: return visit(static_cast<double*>(nullptr));
    case 4: return visit(static_cast<signed char*>(nullptr));
    case 5: return visit(static_cast<u8*>(nullptr));
    case 6: return visit(static_cast<short*>(nullptr));
    case 7: return visit(static_cast<u16*>(nullptr));
    case 8: return visit(static_cast<int*>(nullptr));
    case 9: return visit(static_cast<u32*>(nullptr));
    case 10: return visit(static_cast<i64*>(nullptr));
    default: return visit(static_cast<u64*>(nullptr));
  }
}

template <typename T>
constexpr bool is_narrow = requires(T x) {
  x.wide();
};

template <typename T>
DEVICE auto widened(T x) {
  if constexpr (is_narrow<T>) {
    return x.wide();
  } else {
    return x;
  }
}

DEVICE u64 scramble(u64 x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}

DEVICE u8 poison_at(u64 address) { return poison_word >> (address % 2 * 8) & 0xFF; }

extern "C" __global__ void foretune_fill(u64 data, u64 count, int type, Fill fill, double first, double second,
                                         u64 seed) {
  with_type(type, [&]<typename T>(T*) {
    FOR_EACH(i, count) {
      const u64 bits = scramble(seed + i * 0x9E3779B97F4A7C15ULL);
      const float u = ((bits >> 40) + 0.5F) * 0x1p-24F;
      const float v = (bits & 0xFFFFFF) * 0x1p-24F;
      double x = fill == Fill::iota ? i : first;
      if (fill == Fill::normal) x += second * (sqrtf(-2 * logf(u)) * cospif(2 * v));
      // Integers are drawn from min to max inclusive.
      if (fill == Fill::uniform) x += (second - first + (type > 3 ? 1 : 0)) * ((bits >> 11) * 0x1p-53);
      if constexpr (is_narrow<T>) {
        reinterpret_cast<T*>(data)[i] = T(x);
      } else {
        reinterpret_cast<T*>(data)[i] = type > 3 ? floor(x) : x;
      }
    }
  });
}

// Adds the squares of the finite elements to sums[0], and their number to sums[1].
extern "C" __global__ void foretune_sum_squares(u64 data, u64 count, int type, double* sums) {
  double own[2] = {};
  with_type(type, [&]<typename T>(T*) {
    FOR_EACH(i, count) {
      const double x = widened(reinterpret_cast<const T*>(data)[i]);
      own[0] += isfinite(x) ? x * x : 0;
      own[1] += isfinite(x);
    }
  });
  for (int i = 0; i < 2; ++i) {
    for (int distance = 16; distance > 0; distance /= 2) own[i] += __shfl_xor_sync(~0U, own[i], distance);
    if (threadIdx.x % 32 == 0) atomicAdd(sums + i, own[i]);
  }
}

extern "C" __global__ void foretune_checksum(const u64* words, u64 count, u64* sum) {
  u64 own = 0;
  FOR_EACH(i, count) own += words[i] * (2 * i + 1);
  for (int distance = 16; distance > 0; distance /= 2) own += __shfl_xor_sync(~0U, own, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, own);
}

// Measures the copy bandwidth, so it is timed and has no prefix.
extern "C" __global__ void copy_memory(uint4* to, const uint4* from, u64 count) {
  const u64 i = blockIdx.x * u64{blockDim.x} + threadIdx.x;
  if (i < count) to[i] = from[i];
}

// Starts a trial, and tells the host which: after a fault, that is all there is to go by.
extern "C" __global__ void foretune_begin(volatile u32* progress, u32 trial) { *progress = trial; }

// The last thing before the timed work. Reading leaves the cache full of clean lines; writing would leave dirty ones
// for the timed work to write back.
extern "C" __global__ void foretune_flush(const uint4* lines, u64 count, u32* never) {
  u32 seen = 0;
#pragma unroll 4
  FOR_EACH(i, count) {
    const uint4 line = __ldcg(lines + i);
    seen |= line.x | line.y | line.z | line.w;
  }
  if (seen == 0x12345678) *never = seen;
}

// Block row y gives region y its first contents and its guards.
extern "C" __global__ void foretune_reset(const __grid_constant__ Regions regions) {
  const Region& region = regions.at[blockIdx.y];
  const u64 first = (region.data - guard_bytes) / 16 * 16;
  const u64 span = region.data + region.bytes + guard_bytes - first;
  if (region.contents == Contents::counters) {
    FOR_EACH(i, span) reinterpret_cast<u8*>(first)[i] = first + i - region.data < region.bytes ? 0 : poison_at(i);
    return;
  }
  const auto* initial = reinterpret_cast<const uint4*>(region.initial - (region.data - first));
  FOR_EACH(i, (span + 15) / 16) {
    reinterpret_cast<uint4*>(first)[i] =
        region.contents == Contents::updated ? initial[i] : uint4{poison_word, poison_word, poison_word, poison_word};
  }
}

struct Findings {
  u32 flaws = 0;
  u64 element = 0;
  float error = 0;

  DEVICE void add(u32 flaw, u64 at) {
    if (flaws == 0) element = at;
    flaws |= flaw;
  }
};

template <typename T>
DEVICE bool is_poison(const T* element) {
  bool all = true;
  for (int i = 0; i < sizeof(T); ++i)
    all = all && reinterpret_cast<const u8*>(element)[i] == poison_at(reinterpret_cast<u64>(element) + i);
  return all;
}

// The type that errors are computed in.
DEVICE float as_real(float);
template <typename T>
DEVICE double as_real(T);

// An element's error is its difference over the sum of its own expected size and the typical one.
template <typename T>
DEVICE void compare(const Region& region, Findings& findings) {
  using Real = decltype(as_real(widened(T{})));
  const auto* actual = reinterpret_cast<const T*>(region.data);
  const auto* expected = reinterpret_cast<const T*>(region.expected);
  const auto* sums = reinterpret_cast<const double*>(region.sum_of_squares);
  const Real typical = sqrt(sums[0] / fmax(sums[1], 1.0));
#pragma unroll 4
  FOR_EACH(i, region.bytes / sizeof(T)) {
    const auto a = widened(actual[i]);
    const auto e = widened(expected[i]);
    if (a == e) continue;
    const Real error = fabs(Real(a) - Real(e)) / (fabs(Real(e)) + typical);
    findings.error = fmaxf(findings.error, error);
    if (!(error < region.tolerance))
      findings.add(is_poison(actual + i) ? left_unwritten : a != a ? wrote_nan : wrote_wrong, i);
  }
}

// Block row y checks region y.
extern "C" __global__ void foretune_check(const __grid_constant__ Regions regions, Verdict* verdict) {
  const Region& region = regions.at[blockIdx.y];
  Findings findings;
  FOR_EACH(i, 2 * guard_bytes) {
    const u64 address = region.data + (i < guard_bytes ? i - guard_bytes : region.bytes + i - guard_bytes);
    if (*reinterpret_cast<const u8*>(address) != poison_at(address)) findings.add(wrote_outside, 0);
  }
  if (region.contents == Contents::counters) {
    FOR_EACH(i, region.bytes) {
      if (reinterpret_cast<const u8*>(region.data)[i] != 0) findings.add(left_counters, 0);
    }
  } else if (region.contents != Contents::workspace) {
    with_type(region.type, [&]<typename T>(T*) { compare<T>(region, findings); });
  }
  if (findings.flaws != 0 && atomicOr(&verdict->flaws, findings.flaws) == 0)
    verdict->place = u64{blockIdx.y} << place_region_shift | findings.element;
  for (int distance = 16; distance > 0; distance /= 2)
    findings.error = fmaxf(findings.error, __shfl_xor_sync(~0U, findings.error, distance));
  if (threadIdx.x % 32 == 0 && __float_as_uint(findings.error) > verdict->error)
    atomicMax(&verdict->error, __float_as_uint(findings.error));
}
