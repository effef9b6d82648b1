// A row of logits is cut into cells: the 128-byte lines of memory that it touches. A position counts from the start
// of a sentence's first cell, through all of its beams.
#pragma once

#include "kernels/device/vectors.cuh"

using Element = DTYPE;
constexpr int vector_size = 16 / sizeof(Element);
constexpr int cell_size = 8 * vector_size;
using Logits = Vector<Element, vector_size>;

DEVICE float minus_infinity() { return __uint_as_float(0xFF800000); }

// The argument `shape`. `cells` is the most that a row can touch.
struct Shape {
  i64 pitch;
  int vocabulary, beams, n, log, cells;
};

struct Row {
  // The start of the first cell, and how far into it the row starts.
  const Element* base;
  int shift;
  int end;

  DEVICE Row(const Shape& shape, const Element* logits, int sentence, int beam) {
    const Element* start = logits + (static_cast<i64>(sentence) * shape.beams + beam) * shape.pitch;
    shift = reinterpret_cast<u64>(start) % 128 / sizeof(Element);
    base = start - shift;
    end = shift + shape.vocabulary;
  }

  DEVICE bool holds(int first, int count) const { return first >= shift && first + count <= end; }

  // What lies outside the row reads as minus infinity.
  DEVICE Logits load(int first) const {
    if (holds(first, vector_size)) return load_vector<vector_size, true>(base + first);
    Logits logits;
#pragma unroll
    for (int i = 0; i < vector_size; ++i)
      logits.at[i] = holds(first + i, 1) ? base[first + i] : from_float<Element>(minus_infinity());
    return logits;
  }

  // A vector from each four cells, where the row starts or ends among them. The whole ones are asked for first, so
  // that nothing waits in turn.
  template <int Count>
  DEVICE void load_edge(Logits (&logits)[Count], int first) const {
    int cut = -1;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const int at = first + 4 * i * cell_size;
#pragma unroll
      for (Element& logit : logits[i].at) logit = from_float<Element>(minus_infinity());
      if (holds(at, vector_size)) logits[i] = load_vector<vector_size, true>(base + at);
      if (!holds(at, vector_size) && at + vector_size > shift && at < end) cut = larger(cut, 0) | 1 << i;
    }
    for (; cut > 0; cut &= cut - 1) {
      const Logits partial = load(first + 4 * (__ffs(cut) - 1) * cell_size);
#pragma unroll
      for (int i = 0; i < 4 * Count;
           ++i) {  // word by word, or the compiler indexes the array and it leaves the registers
        u32& word = reinterpret_cast<u32*>(logits[i / 4].at)[i % 4];
        word = (cut & -cut) >> (i / 4) & 1 ? reinterpret_cast<const u32*>(partial.at)[i % 4] : word;
      }
    }
  }
};

// Of two pairs, each half apart. It drops a NaN.
template <typename T>
DEVICE u32 max_of_numbers(u32 a, u32 b) {
  require_half<T>();
  if constexpr (is_same<T, fp16>) {
    asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("max.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  }
  return a;
}

// A NaN counts as minus infinity.
template <typename T, int Count>
DEVICE float largest_of(const Vector<T, Count>& logits) {
  float largest = minus_infinity();
  if constexpr (sizeof(T) == 2) {
    u32 pair = pack<T>(largest, largest);
#pragma unroll
    for (int i = 0; i < 4; ++i) pair = max_of_numbers<T>(pair, reinterpret_cast<const u32*>(logits.at)[i]);
    largest = fmaxf(unpack<T>(pair).x, unpack<T>(pair).y);
  } else {
#pragma unroll
    for (int i = 0; i < Count; ++i) largest = fmaxf(largest, logits[i]);
  }
  return largest;
}

// The largest logit so far, and the sum of exp(logit - largest).
struct alignas(8) Normaliser {
  float largest;
  float sum;

  static DEVICE Normaliser empty() { return {-3.40282347e38F, 0}; }

  DEVICE float weight(float logit) const {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"((logit - largest) * 1.44269504F));
    return power;
  }

  DEVICE void raise_to(float logit) {
    const float before = largest;
    largest = fmaxf(largest, logit);
    sum *= weight(before);
  }

  DEVICE void add(Normaliser other) {
    raise_to(other.largest);
    sum += other.sum * weight(other.largest);
  }

  DEVICE Normaliser across_warp() const {
    Normaliser total = *this;
    for (int distance = 16; distance > 0; distance /= 2)
      total.largest = fmaxf(total.largest, __shfl_xor_sync(~0U, total.largest, distance));
    total.sum *= total.weight(largest);
    for (int distance = 16; distance > 0; distance /= 2) total.sum += __shfl_xor_sync(~0U, total.sum, distance);
    return total;
  }
};
