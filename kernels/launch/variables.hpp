// Arguments that reach a kernel through __constant__ and __device__ variables. Each binary has variables of its own,
// so they are filled before every launch, and outputs are read back after it.
#pragma once

#include <span>
#include <vector>

#include "kernels/launch/function.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

class Variables {
 public:
  /// Those that the function's binary has. The function must outlive this.
  Variables(const Function& function, const Evaluator& evaluator);

  /// `addresses` has one entry for each of the spec's arguments.
  void copy_in(std::span<const CUdeviceptr> addresses, CUstream stream) const;
  void copy_out(std::span<const CUdeviceptr> addresses, CUstream stream) const;

 private:
  struct Copy {
    std::size_t argument;
    CUdeviceptr variable;
    std::size_t bytes;
    /// For a scalar or a structure, where its value is.
    CUdeviceptr value;
    bool is_written;
  };

  std::vector<Copy> copies_;
};

}  // namespace foretune
