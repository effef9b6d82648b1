// Evaluates a spec's expressions for sixteen candidates at once, so that they share the cost of each instruction.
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
  /// The spec must outlive the program.
  LaneProgram(const Spec& spec, const std::vector<Node>& outputs);

  /// `slots` hold a problem. There are at most `lane_count` candidates.
  void run(const VectorCode& code, const Slot* slots, std::span<const ListedConfiguration* const> candidates,
           Floats& registers) const;
  /// Where `run` leaves an output's lanes.
  const float* output(const Floats& registers, std::size_t index) const {
    return registers.data() + outputs_[index] * lane_count;
  }

 private:
  struct Shared {
    Node node;
    std::uint32_t place;
    Kind kind;
  };
  struct Own {
    std::uint32_t place;
    std::vector<float> values;
  };

  const Spec* spec_;
  /// What is known from the problem alone.
  std::vector<Shared> shared_;
  /// For each parameter. Each launch's registers and static shared memory follow the last one's place.
  std::vector<Own> parameters_;
  std::vector<Instruction> code_;
  std::vector<std::uint32_t> outputs_;
  std::uint32_t register_count_ = 0;
};

}  // namespace foretune
