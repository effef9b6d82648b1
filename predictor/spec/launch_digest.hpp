#pragma once

#include <cstdint>

#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// A hash of what the evaluator's problem and configuration launch: functions, geometry, arguments and tensor maps.
/// Two specs that give the same digest make the same launches, however differently they are written.
std::uint64_t launch_digest(const Evaluator& evaluator);

}  // namespace foretune
