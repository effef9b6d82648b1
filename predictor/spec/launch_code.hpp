// The instructions that decide whether a configuration is valid and how it is launched, and no others.
#pragma once

#include "predictor/spec/evaluator.hpp"
#include "predictor/spec/specialised.hpp"

namespace foretune {

class LaunchCode {
 public:
  explicit LaunchCode(const Spec& spec);

  /// Whether the configuration obeys every rule for the evaluator's problem. If so, the evaluator has its launches and
  /// its workspace. What else depends on the configuration is left stale.
  bool check(Evaluator& evaluator, const Configuration& configuration, std::span<const Resources> resources) const;

 private:
  struct Schedule {
    std::vector<std::pair<Node, Slot>> known;
    std::vector<Instruction> code;
    /// Each rule that may be broken, with the node that tells.
    std::vector<std::pair<const Rule*, Node>> rules;

    Schedule(const Spec& spec, const Specialised& specialised);
  };

  std::vector<Schedule> schedules_;
};

}  // namespace foretune
