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
inline constexpr std::size_t lane_count = 16;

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

struct VectorCode {
  std::string_view name;
  /// y[rows][outputs] += x[rows][inputs] * weights[inputs][outputs]. With one row, inputs that are zero cost nothing.
  void (*multiply_add)(const float* x, std::size_t rows, std::size_t inputs, const float* weights, std::size_t outputs,
                       float* y);
  void (*add)(const float* x, std::size_t count, float* y);
  void (*silu)(float* x, std::size_t count);
  void (*tanh)(float* x, std::size_t count);
  /// One GRU step of `width`. The gates' inputs are `context + token` and `recurrent`, each reset, update, candidate.
  void (*gru)(const float* context, const float* token, const float* recurrent, const float* state, std::size_t width,
              float* next);
  float (*dot)(const float* a, const float* b, std::size_t count);
  /// The instructions' nodes are registers of `lane_count` floats.
  void (*run_lanes)(std::span<const Instruction> code, float* registers);
  /// Scales one register.
  void (*scale)(const float* lanes, const Scaling& scaling, float* out);
};

/// What this processor can run, fastest first. The last is portable.
std::span<const VectorCode> supported_vector_code();

}  // namespace foretune
