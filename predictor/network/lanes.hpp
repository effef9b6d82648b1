// Evaluates a spec's expressions for many candidates at once, so that they share the cost of each instruction.
//
// Lanes are floats, which hold integers exactly up to 2^24. That is plenty for features and for sifting a beam. It is
// never the last word on whether a configuration is valid: `Evaluator` is.
#pragma once

#include <span>
#include <vector>

#include "predictor/network/vector_code.hpp"
#include "predictor/space/tree.hpp"

namespace foretune {

class LaneProgram {
 public:
  LaneProgram(const Spec& spec, const std::vector<Node>& outputs);

  /// Prepares the registers for the problem that `slots` hold.
  void set_problem(const VectorCode& code, const Slot* slots, Floats& registers) const;
  /// There are from one to `lane_count` candidates.
  void run(const VectorCode& code, std::span<const ListedConfiguration* const> candidates, Floats& registers) const;
  /// Where `run` leaves an output's lanes.
  const float* output(const Floats& registers, std::size_t index) const { return registers.data() + outputs_[index]; }

 private:
  struct Shared {
    Node node;
    Kind kind;
  };

  // The registers hold the parameters, each launch's registers and static shared memory, what is known from the problem
  // alone, and then what the code computes.
  std::vector<std::vector<float>> parameter_values_;
  std::size_t launch_count_;
  std::vector<Shared> shared_;
  std::vector<Instruction> code_;
  std::vector<std::uint32_t> outputs_;
  std::uint32_t float_count_ = 0;
};

}  // namespace foretune
