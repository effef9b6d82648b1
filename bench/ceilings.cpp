#include "bench/ceilings.hpp"

#include <algorithm>

#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {
namespace {

constexpr int side = 8192;
constexpr std::size_t matrix_bytes = std::size_t{4} * side * side;
constexpr std::size_t ceiling_repeats = 5;

double fastest_us(Timer& timer, const Harness& harness, const std::function<void()>& run) {
  run();  // a library may allocate in its first call, which a graph does not allow
  harness.synchronize();
  const std::vector<double> times = timer.time(std::vector<Trial>(ceiling_repeats, {run}));
  return *std::min_element(times.begin(), times.end());
}

}  // namespace

Ceilings measure_ceilings(const Harness& harness, Timer& timer) {
  const auto turn = harness.take_turn();
  const DeviceMemory inputs(2 * matrix_bytes);
  const DeviceMemory output(2 * matrix_bytes);

  const auto operations_per_us = [&](ElementType element, cudaDataType type, int depth) {
    harness.fill(inputs.address(), inputs.size() / size_of(element), element, harness::Fill::normal, 0, 1, 1);
    const float one = 1;
    const float zero = 0;
    return 2.0 * side * side * depth / fastest_us(timer, harness, [&] {
             require(cublasGemmEx(cublas_on(harness.stream()), CUBLAS_OP_T, CUBLAS_OP_N, side, side, depth, &one,
                                  inputs.pointer(), type, depth,
                                  static_cast<const char*>(inputs.pointer()) + matrix_bytes, type, depth, &zero,
                                  output.pointer(), type, side, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
           });
  };
  Ceilings ceilings;
  ceilings.tensor_operations_per_us = operations_per_us(ElementType::fp16, CUDA_R_16F, side);
  ceilings.fp32_operations_per_us = operations_per_us(ElementType::fp32, CUDA_R_32F, side / 4);
  // In a graph a copy may go to a copy engine, which is slower than the multiprocessors.
  ceilings.bytes_per_us =
      2.0 * static_cast<double>(inputs.size()) / fastest_us(timer, harness, [&] { harness.copy(output, inputs); });
  return ceilings;
}

}  // namespace foretune
