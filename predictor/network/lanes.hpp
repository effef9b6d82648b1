// Evaluates a spec's expressions for many candidates at once, so that they share the cost of each instruction.
//
// Lanes are floats, which hold integers exactly up to 2^24. That is plenty for features and for sifting a beam. It is
// never the last word on whether a configuration is valid: `Evaluator` is.
#pragma once

#include <span>
#include <vector>

#include "predictor/network/vector_code.hpp"
#include "predictor/space/tree.hpp"
#include "predictor/spec/specialised.hpp"

namespace foretune {

class LaneProgram {
 public:
  /// It serves the candidates that `specialised` does.
  LaneProgram(const Spec& spec, const Specialised& specialised, const std::vector<Node>& outputs);

  /// Prepares the first `count` lanes of the registers for the problem that `slots` hold.
  void set_problem(const VectorCode& code, const Slot* slots, std::size_t count, Floats& registers) const;
  /// There is at least one candidate, and there are no more than lanes were prepared.
  void run(const VectorCode& code, std::span<const ListedConfiguration* const> candidates, Floats& registers) const;
  /// Where `run` leaves an output's lanes.
  const float* output(const Floats& registers, std::size_t index) const { return registers.data() + outputs_[index]; }

 private:
  struct Shared {
    Node node;
    Kind kind;
  };
  struct Varied {
    std::size_t parameter;
    std::vector<float> values;
  };
  struct Resource {
    std::uint32_t launch;
    std::uint32_t Resources::*member;
  };

  // The registers hold these, in this order, and then what the code computes.
  std::vector<Varied> parameters_;
  std::vector<Resource> resources_;
  std::vector<float> known_;
  std::vector<Shared> shared_;

  std::vector<Instruction> code_;
  std::vector<std::uint32_t> outputs_;
  std::uint32_t float_count_ = 0;
};

}  // namespace foretune
