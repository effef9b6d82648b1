#pragma once

#include "kernels/launch/elements.hpp"
#include "kernels/launch/handles.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

/// Skips the test, with the reason, unless there is a GPU of this architecture or later. Makes it current.
void require_gpu(std::int64_t architecture = 0);

/// An array on the GPU, with its contents as the host last saw them.
class Array {
 public:
  /// Values are rounded to the type. The array starts `shift` elements after an aligned address.
  Array(ElementType type, const std::vector<double>& contents, std::size_t shift = 0);
  static Array random(ElementType type, std::size_t count, std::uint64_t seed, std::size_t shift = 0);
  /// Filled with a value that no test expects.
  static Array blank(ElementType type, std::size_t count, std::size_t shift = 0);

  template <typename T = void>
  T* data() const {
    return reinterpret_cast<T*>(static_cast<char*>(memory_.pointer()) + offset_);
  }
  /// Waits for the stream, and refreshes `values`.
  const std::vector<double>& fetch(CUstream stream = nullptr);

  std::vector<double> values;

 private:
  ElementType type_;
  std::size_t offset_;
  DeviceMemory memory_;
};

/// The largest difference, relative to the expected element and the typical one. Infinite if there is a NaN.
double largest_error(const std::vector<double>& actual, const std::vector<double>& expected);

}  // namespace foretune::testing
