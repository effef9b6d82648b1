#pragma once

#include <memory>

#include "foretune/conv2d.hpp"

namespace foretune {

class PackedPlates;

/// Filters on the current GPU that have at most two non-zeros in every four neighbouring channels. Copies share them.
class Sparse24Filters {
 public:
  /// From dense[k][r][s][c] in device memory, which is not needed afterwards. Of the shape, only those sizes and the
  /// type count. Waits for the stream. Throws InputError, with the first offending position, if they are not 2:4.
  Sparse24Filters(const void* dense, const Conv2dShape& shape, Stream stream = nullptr);

  /// Writes dense[k][r][s][c] in device memory, which `conv2d_backward_data` takes.
  void to_dense(void* dense, Stream stream = nullptr) const;

  /// Does ahead of time all that the first call with this shape and 16-byte aligned tensors would, except launch.
  Choice prepare(const Conv2dShape& shape, const Conv2dEpilogue& epilogue = {}) const;

 private:
  friend void sparse24_conv2d(const void* input, const Sparse24Filters& filters, void* output, const Conv2dShape& shape,
                              Stream stream, const Conv2dEpilogue& epilogue);

  std::shared_ptr<const PackedPlates> plates_;
};

/// As `conv2d`, with one group. Throws InputError if the filters have another shape or type.
void sparse24_conv2d(const void* input, const Sparse24Filters& filters, void* output, const Conv2dShape& shape,
                     Stream stream = nullptr, const Conv2dEpilogue& epilogue = {});

}  // namespace foretune
