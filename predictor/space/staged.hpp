// Evaluates a few nodes for listed configurations, doing per problem only the work that depends on the problem.
//
// A row holds what one configuration contributes: the values of the problem-free nodes that the outputs use, and the
// instructions that remain once the configuration has decided its conditions. Equal rows are stored once.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "predictor/spec/program.hpp"

namespace foretune {

class Staged {
 public:
  Staged(const Program& program, std::vector<Node> outputs);

  /// The row of the configuration that `slots` hold.
  std::uint32_t add(const Slot* slots);
  /// Frees what only `add` needs.
  void finish();

  std::size_t rows() const { return rows_.size(); }
  /// The number of values and instructions that running every row goes through.
  std::size_t cost() const;
  /// `slots` hold a problem. Afterwards they hold the outputs too.
  void run(std::uint32_t row, Slot* slots) const {
    const Residue& residue = residues_[rows_[row].residue];
    const Slot* values = values_.data() + rows_[row].first_value;
    for (const Node node : residue.inputs) slots[node] = *values++;
    foretune::run(residue.code, slots);
  }

 private:
  struct Residue {
    std::vector<Node> inputs;
    std::vector<Instruction> code;
  };
  struct Row {
    std::uint32_t residue;
    std::uint32_t first_value;
  };

  Residue residue(const Slot* slots) const;
  bool is_like_last(const Slot* slots) const;

  const Program* program_;
  std::vector<Node> outputs_;
  /// The problem-free conditions that the outputs depend on. They alone decide a configuration's residue.
  std::vector<Node> conditions_;
  std::vector<Residue> residues_;
  std::vector<Row> rows_;
  std::vector<Slot> values_;
  std::map<std::vector<Slot>, std::uint32_t> residue_numbers_;
  std::map<std::vector<Slot>, std::uint32_t> row_numbers_;
  /// Neighbours in a sorted list mostly have the same row.
  std::uint32_t last_row_ = 0;
  std::vector<Slot> last_conditions_;
};

}  // namespace foretune
