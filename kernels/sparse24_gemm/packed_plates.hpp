#pragma once

#include <cstdint>

#include "foretune/sparse24_gemm.hpp"
#include "kernels/launch/handles.hpp"

namespace foretune {

/// Filters of [outputs][taps_down][taps_across][channels]. A matrix has one tap.
struct FilterSizes {
  std::int64_t outputs, taps_down, taps_across, channels;

  friend bool operator==(const FilterSizes&, const FilterSizes&) = default;
};

/// 2:4 weights on the current GPU, in the layout of plates.cuh. The constructors wait for the stream.
class PackedPlates {
 public:
  PackedPlates(const Sparse24Matrix& matrix, DataType dtype);
  /// From dense weights in device memory. Throws InputError, with the first offending position, if they are not 2:4.
  PackedPlates(const void* dense, const FilterSizes& sizes, DataType dtype, Stream stream);

  const FilterSizes& sizes() const { return sizes_; }
  DataType dtype() const { return dtype_; }
  const void* pointer() const { return memory_.pointer(); }

  /// Writes the dense weights again.
  void expand(void* dense, Stream stream) const;

 private:
  void pack(const DeviceMemory& values, const DeviceMemory& metadata, Stream stream);

  FilterSizes sizes_;
  DataType dtype_;
  DeviceMemory memory_;
};

}  // namespace foretune
