#pragma once

#include <array>

#include "kernels/launch/driver.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// A tensor map with everything evaluated but the buffer's address.
class TensorMapRecipe {
 public:
  TensorMapRecipe(const Argument& argument, const Evaluator& evaluator);

  void encode(CUdeviceptr buffer, CUtensorMap& map) const;

 private:
  static constexpr std::size_t max_rank = 5;

  std::string action_;
  CUtensorMapDataType type_;
  cuuint32_t rank_;
  bool is_im2col_;
  std::int64_t offset_bytes_;
  std::array<cuuint64_t, max_rank> shape_;
  std::array<cuuint64_t, max_rank> stride_bytes_;
  std::array<cuuint32_t, max_rank> box_;
  std::array<cuuint32_t, max_rank> steps_;
  std::array<int, max_rank> lower_;
  std::array<int, max_rank> upper_;
  CUtensorMapSwizzle swizzle_;
  CUtensorMapL2promotion promotion_;
};

}  // namespace foretune
