// Several numbers that move as one load or store.
#pragma once

#include "kernels/device/numbers.cuh"

template <typename T, int Count>
struct alignas(smaller(sizeof(T) * Count, 16)) Vector {
  T at[Count];

  static DEVICE Vector from(const float (&values)[Count]) {
    Vector vector;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if constexpr (sizeof(T) == 2 && Count > 1) {
        if (i % 2 == 0) reinterpret_cast<u32*>(vector.at)[i / 2] = pack<T>(values[i], values[i + 1]);
      } else {
        vector.at[i] = from_float<T>(values[i]);
      }
    }
    return vector;
  }

  DEVICE float operator[](int i) const {
    if constexpr (sizeof(T) == 2 && Count > 1) {
      const float2 pair = unpack<T>(reinterpret_cast<const u32*>(at)[i / 2]);
      return i % 2 == 0 ? pair.x : pair.y;
    } else {
      return to_float(at[i]);
    }
  }
};

// The built-in type of that size, which the compiler never splits into smaller accesses.
template <int Bytes>
DEVICE auto word_of() {
  if constexpr (Bytes == 2) {
    return u16{};
  } else if constexpr (Bytes == 4) {
    return u32{};
  } else if constexpr (Bytes == 8) {
    return uint2{};
  } else {
    return uint4{};
  }
}

// `ReadOnly` promises that no one writes there during the launch.
template <int Count, bool ReadOnly = false, typename T>
DEVICE Vector<T, Count> load_vector(const T* from) {
  using Word = decltype(word_of<sizeof(T) * Count>());
  Vector<T, Count> vector;
#pragma unroll
  for (int i = 0; i < sizeof vector / sizeof(Word); ++i) {
    const Word* word = reinterpret_cast<const Word*>(from) + i;
    reinterpret_cast<Word*>(vector.at)[i] = ReadOnly ? __ldg(word) : *word;
  }
  return vector;
}

// `Streaming` stores are the first to leave the cache.
template <int Count, bool Streaming = false, typename T>
DEVICE void store_vector(T* to, const Vector<T, Count>& vector) {
  using Word = decltype(word_of<sizeof(T) * Count>());
#pragma unroll
  for (int i = 0; i < sizeof vector / sizeof(Word); ++i) {
    if constexpr (Streaming) {
      __stcs(reinterpret_cast<Word*>(to) + i, reinterpret_cast<const Word*>(vector.at)[i]);
    } else {
      reinterpret_cast<Word*>(to)[i] = reinterpret_cast<const Word*>(vector.at)[i];
    }
  }
}

template <int Count, typename T>
DEVICE void store_vector(T* to, const float (&values)[Count]) {
  store_vector(to, Vector<T, Count>::from(values));
}

template <int Count, typename T>
DEVICE void add_vector(float (&sums)[Count], const Vector<T, Count>& vector) {
#pragma unroll
  for (int i = 0; i < Count; ++i) sums[i] += vector[i];
}

// Sixteen read-only bytes, or zeros. The load stays where it is written, so that many can be in flight.
DEVICE uint4 load_or_zero(const void* from, bool valid) {
  uint4 words = {};
  asm volatile(
      "{ .reg .pred valid; setp.ne.b32 valid, %5, 0; @valid ld.global.nc.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4]; }"
      : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
      : "l"(from), "r"(static_cast<int>(valid)));
  return words;
}

template <int Count, typename T>
DEVICE Vector<T, Count> load_vector_or_zero(const T* from, bool valid) {
  Vector<T, Count> vector = {};
  if constexpr (sizeof vector == 16) {
    *reinterpret_cast<uint4*>(&vector) = load_or_zero(from, valid);
  } else if (valid) {
    vector = load_vector<Count, true>(from);
  }
  return vector;
}

DEVICE void prefetch_line(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }
