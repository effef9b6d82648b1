// The instructions that decide whether a configuration is valid and how it is launched, and no others.
#pragma once

#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// Features, arguments and defines are left out. A spec's first parameter usually chooses among schedules, so there is
/// a list for each of its values, which also leaves out the other schedules' work.
class LaunchCode {
 public:
  /// The evaluator gives the spec and the device.
  explicit LaunchCode(Evaluator evaluator);

  /// For `Evaluator::set_configuration`.
  std::span<const Instruction> of(const Configuration& configuration) const {
    return lists_[lists_.size() == 1 || configuration.front() == absent ? 0 : configuration.front()];
  }

 private:
  std::vector<std::vector<Instruction>> lists_;
};

}  // namespace foretune
