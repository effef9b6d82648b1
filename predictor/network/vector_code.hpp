// The network's arithmetic, compiled once for each instruction set and chosen when the program starts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string_view>
#include <vector>

#include "predictor/network/scaling.hpp"
#include "predictor/spec/program.hpp"

namespace foretune {

/// Every row of outputs is a multiple of this many floats.
inline constexpr std::size_t row_multiple = 16;
/// How many candidates a `LaneProgram` evaluates at once.
inline constexpr std::size_t lane_count = 32;

template <typename T>
struct CacheLineAllocator {
  using value_type = T;
  CacheLineAllocator() = default;
  template <typename U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}
  T* allocate(std::size_t count) { return static_cast<T*>(::operator new (count * sizeof(T), std::align_val_t{64})); }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete (memory, std::align_val_t{64}); }
  friend bool operator==(const CacheLineAllocator&, const CacheLineAllocator&) = default;
};

using Floats = std::vector<float, CacheLineAllocator<float>>;

/// Marks a parameter that has no symbol, or the end of a candidate's symbols.
inline constexpr std::uint32_t no_symbol = ~std::uint32_t{0};

/// A matrix in someone else's memory.
struct MatrixView {
  const float* values;
  std::size_t rows;
  std::size_t columns;
  std::size_t row_stride = columns;
  std::size_t column_stride = 1;

  MatrixView transposed() const { return {values, columns, rows, column_stride, row_stride}; }
};

struct VectorCode {
  std::string_view name;
  /// y[x.rows][outputs] += x * weights[x.columns][outputs]. With one row, inputs that are zero cost nothing.
  void (*multiply_add)(const MatrixView& x, const float* weights, std::size_t outputs, float* y);
  /// Sets each of the `rows` of y to `base`.
  void (*fill_rows)(const float* base, std::size_t width, std::size_t rows, float* y);
  /// Adds to y, which is one row, the rows of `table` that `symbols` name before the first `no_symbol`.
  void (*add_rows)(const float* table, std::span<const std::uint32_t> symbols, std::size_t width, float* y);
  void (*add)(const float* x, std::size_t count, float* y);
  void (*multiply)(const float* x, std::size_t count, float* y);
  void (*silu)(float* x, std::size_t count);
  /// Also writes the derivative, which training needs.
  void (*silu_with_slope)(float* x, std::size_t count, float* slope);
  void (*tanh)(float* x, std::size_t count);
  /// One GRU step of `width`. The gates' inputs are `context + token` and `recurrent`, each reset, update, candidate.
  void (*gru)(const float* context, const float* token, const float* recurrent, const float* state, std::size_t width,
              float* next);
  float (*dot)(const float* a, const float* b, std::size_t count);
  /// Sets a register to each of the values, in its first `count` lanes at least.
  void (*broadcast)(std::span<const float> values, std::size_t count, float* registers);
  /// The instructions' nodes are where registers start. Lanes from `count` on may be left as they are.
  void (*run_lanes)(std::span<const Instruction> code, std::size_t count, float* registers);
  /// Scales the first `count` lanes of one register, at least.
  void (*scale)(const float* lanes, std::size_t count, const Scaling& scaling, float* out);
};

/// What this processor can run, fastest first. The last is portable.
std::span<const VectorCode> supported_vector_code();

}  // namespace foretune
