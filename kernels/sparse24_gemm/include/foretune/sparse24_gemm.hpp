#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "foretune/gpu.hpp"
#include "foretune/weight_side.hpp"

namespace foretune {

class PackedPlates;

/// Zeros all but the two largest magnitudes of every four neighbours in a row of dense[rows][cols]. Of equals, the
/// first is kept.
void prune_to_2_of_4(std::span<float> dense, std::int64_t rows, std::int64_t cols);

/// A matrix with at most two non-zeros in every group of four neighbours in a row, in host memory.
struct Sparse24Matrix {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  /// Two for each group. A row has (cols + 3) / 4 groups.
  std::vector<float> values;
  /// One for each group: the first value's place in it, plus four times the second's, which is further right.
  std::vector<std::uint8_t> metadata;

  /// Throws InputError, with the first offending position, if dense[rows][cols] is not 2:4.
  static Sparse24Matrix compress(std::span<const float> dense, std::int64_t rows, std::int64_t cols);
};

/// 2:4 weights in fp16 or bf16 on the current GPU, with a row for each output. One layout serves every m and both
/// sides. Copies share them.
class Sparse24Weights {
 public:
  /// Throws InputError for malformed metadata.
  explicit Sparse24Weights(const Sparse24Matrix& matrix, DataType dtype = DataType::fp16);
  /// From dense[rows][cols] in device memory, which is not needed afterwards. Waits for the stream. Throws
  /// InputError, with the first offending position, if it is not 2:4.
  static Sparse24Weights from_device(const void* dense, std::int64_t rows, std::int64_t cols, Stream stream = nullptr,
                                     DataType dtype = DataType::fp16);

  std::int64_t outputs() const;
  std::int64_t inputs() const;
  DataType dtype() const;

  /// Writes dense[outputs][inputs] in device memory. The transpose of 2:4 weights is not 2:4, so the input's gradient
  /// is a dense product with these.
  void to_dense(void* dense, Stream stream = nullptr) const;

  /// Does ahead of time all that the first product with this m and 16-byte aligned tensors would, except launch.
  Choice prepare(std::int64_t m, WeightSide side = WeightSide::right) const;

 private:
  friend void sparse24_gemm(const void* input, const Sparse24Weights& weights, void* output, std::int64_t m,
                            Stream stream, WeightSide side);
  Sparse24Weights() = default;

  std::shared_ptr<const PackedPlates> plates_;
};

/// The input and the output have the weights' type, and sums are fp32.
void sparse24_gemm(const void* input, const Sparse24Weights& weights, void* output, std::int64_t m,
                   Stream stream = nullptr, WeightSide side = WeightSide::right);

}  // namespace foretune
