// A spec's expressions once its first parameter is known.
//
// That parameter usually names a schedule. Knowing it decides most conditions, and leaves out the other schedules'
// work.
#pragma once

#include "predictor/spec/problem.hpp"

namespace foretune {

class Specialised {
 public:
  /// One for each value of a first parameter that is a word. Otherwise there is one, which knows nothing.
  static std::vector<Specialised> all_of(const Spec& spec);
  /// Which of `count` serves this configuration.
  static std::size_t index_of(const Configuration& configuration, std::size_t count) {
    return count == 1 || configuration.front() == absent ? 0 : configuration.front();
  }

  /// The earliest node that is sure to have this one's value.
  Node stand_in(Node node) const { return facts_[node].stand_in; }
  std::optional<Slot> known(Node node) const { return facts_[node].value; }
  /// Whether it can differ between the configurations of one problem.
  bool varies(Node node) const { return facts_[node].varies; }
  /// Computes the stand-ins of `outputs` from known nodes, the problem's nodes, parameters and resources.
  std::vector<Instruction> code_for(std::vector<Node> outputs) const;

 private:
  struct Fact {
    Node stand_in;
    std::optional<Slot> value;
    bool varies;
  };

  Specialised(const Spec& spec, std::optional<Slot> first_value);
  void simplify(const Program& program, Instruction step);
  std::optional<Node> equivalent(const Program& program, const Instruction& step) const;

  std::vector<Fact> facts_;
  std::vector<Instruction> code_;
};

}  // namespace foretune
