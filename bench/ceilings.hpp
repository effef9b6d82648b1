#pragma once

#include "collector/gpu/timer.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// What this GPU was measured to reach, on random data.
struct Ceilings {
  /// Read plus written, in a large copy.
  double bytes_per_us = 0;
  /// In large cuBLAS products: fp16 on tensor cores, and plain fp32.
  double tensor_operations_per_us = 0;
  double fp32_operations_per_us = 0;

  double arithmetic_floor_us(const Evaluator& evaluator) const {
    const Spec& spec = evaluator.spec();
    return evaluator.real(spec.floor_operations) /
           (evaluator.integer(spec.floor_on_tensor_cores) != 0 ? tensor_operations_per_us : fp32_operations_per_us);
  }
};

Ceilings measure_ceilings(const Harness& harness, Timer& timer);

}  // namespace foretune
