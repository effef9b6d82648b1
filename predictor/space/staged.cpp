#include "predictor/space/staged.hpp"

#include <algorithm>
#include <set>

namespace foretune {
namespace {

// Calls `visit` for each node that the outputs need and that is not already known from the problem alone, last first.
// `visit` names the operands to go on with.
template <typename Visit>
void walk(const Program& program, const std::vector<Node>& outputs, Visit visit) {
  std::set<Node> pending(outputs.begin(), outputs.end());
  while (!pending.empty()) {
    const Node node = pending.extract(std::prev(pending.end())).value();
    if (program[node].level > 0) visit(node, pending);
  }
}

}  // namespace

Staged::Staged(const Program& program, std::vector<Node> outputs) : program_(&program), outputs_(std::move(outputs)) {
  walk(program, outputs_, [&](Node node, std::set<Node>& pending) {
    if (!program[node].per_problem) return;
    const Instruction& step = program[node].instruction;
    pending.insert({step.a, step.b, step.c});
    const bool known = std::find(conditions_.begin(), conditions_.end(), step.a) != conditions_.end();
    if (has_condition(step.op) && !program[step.a].per_problem && !known) conditions_.push_back(step.a);
  });
}

Staged::Residue Staged::residue(const Slot* slots) const {
  const Program& program = *program_;
  Residue residue;
  walk(program, outputs_, [&](Node node, std::set<Node>& pending) {
    if (!program[node].per_problem) {
      residue.inputs.push_back(node);
      return;
    }
    const Instruction& step = program[node].instruction;
    residue.code.push_back(step);
    pending.insert(step.a);
    if (!has_condition(step.op) || program[step.a].per_problem) {
      pending.insert({step.b, step.c});
    } else if ((slots[step.a] != 0) != (step.op == Op::either)) {
      pending.insert(step.b);
    } else {
      pending.insert(step.c);
    }
  });
  std::reverse(residue.code.begin(), residue.code.end());
  return residue;
}

bool Staged::is_like_last(const Slot* slots) const {
  const Slot* value = values_.data() + rows_[last_row_].first_value;
  return std::ranges::equal(conditions_, last_conditions_, {},
                            [&](Node node) { return Slot{slots[node] != 0 ? 1 : 0}; }) &&
         std::ranges::all_of(residues_[rows_[last_row_].residue].inputs,
                             [&](Node node) { return slots[node] == *value++; });
}

std::uint32_t Staged::add(const Slot* slots) {
  if (!rows_.empty() && is_like_last(slots)) return last_row_;
  std::vector<Slot> key;
  for (const Node condition : conditions_) key.push_back(slots[condition] != 0 ? 1 : 0);
  last_conditions_ = key;
  const auto [known_residue, is_new_residue] =
      residue_numbers_.try_emplace(key, static_cast<std::uint32_t>(residues_.size()));
  if (is_new_residue) residues_.push_back(residue(slots));

  key.assign(1, known_residue->second);
  for (const Node node : residues_[known_residue->second].inputs) key.push_back(slots[node]);
  const auto [row, is_new_row] = row_numbers_.try_emplace(key, static_cast<std::uint32_t>(rows_.size()));
  if (is_new_row) {
    rows_.push_back({known_residue->second, static_cast<std::uint32_t>(values_.size())});
    values_.insert(values_.end(), key.begin() + 1, key.end());
  }
  return last_row_ = row->second;
}

std::size_t Staged::cost() const {
  std::size_t total = values_.size();
  for (const Row& row : rows_) total += residues_[row.residue].code.size();
  return total;
}

void Staged::finish() {
  residue_numbers_.clear();
  row_numbers_.clear();
}

}  // namespace foretune
