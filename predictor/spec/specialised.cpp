#include "predictor/spec/specialised.hpp"

#include <array>

namespace foretune {
namespace {

constexpr std::size_t max_schedules = 32;

bool is_zero_or_one(Op op) {
  return op == Op::both || op == Op::either || op == Op::equal || op == Op::less || op == Op::less_equal ||
         op == Op::real_less || op == Op::real_less_equal;
}

}  // namespace

std::vector<Specialised> Specialised::all_of(const Spec& spec) {
  if (spec.parameters.empty() || spec.program[spec.parameters.front().node].kind != Kind::word ||
      spec.parameters.front().slots.size() > max_schedules) {
    return {Specialised(spec, std::nullopt)};
  }
  std::vector<Specialised> all;
  for (const Slot value : spec.parameters.front().slots) all.push_back(Specialised(spec, value));
  return all;
}

Specialised::Specialised(const Spec& spec, std::optional<Slot> first_value) {
  facts_.reserve(spec.program.size());
  for (Node node = 0; node < spec.program.size(); ++node) {
    const Program::Info& info = spec.program[node];
    facts_.push_back(
        {node, info.instruction.op == Op::constant ? std::optional(info.constant) : std::nullopt, info.level > 0});
  }
  for (std::size_t level = 1; level < spec.code.size(); ++level) {
    if (level <= spec.parameters.size()) {
      const Parameter& parameter = spec.parameters[level - 1];
      Fact& fact = facts_[parameter.node];
      if (known(parameter.when) == 0) fact.value = parameter.slots.front();
      if (level == 1 && !fact.value) fact.value = first_value;
      fact.varies = !fact.value;
    }
    for (const Instruction& step : spec.code[level]) simplify(spec.program, step);
  }
}

void Specialised::simplify(const Program& program, Instruction step) {
  for (Node* operand : {&step.a, &step.b, &step.c}) *operand = stand_in(*operand);
  Fact& fact = facts_[step.out];
  if (const std::optional<Node> other = equivalent(program, step)) {
    fact = facts_[*other];
    return;
  }
  fact.varies = varies(step.a) || varies(step.b) || varies(step.c);
  // An unknown operand counts as poison, so there is a result only if that operand does not matter.
  std::array slots = {known(step.a).value_or(poison), known(step.b).value_or(poison), known(step.c).value_or(poison)};
  if (slots[0] != poison) run(std::array{Instruction{step.op, 0, 0, 1, 2}}, slots.data());
  if (slots[0] == poison) return code_.push_back(step);
  fact = {step.out, slots[0], false};
}

std::optional<Node> Specialised::equivalent(const Program& program, const Instruction& step) const {
  const std::optional<Slot> a = known(step.a);
  const std::optional<Slot> b = known(step.b);
  switch (step.op) {
    case Op::select: return a ? std::optional(*a != 0 ? step.b : step.c) : std::nullopt;
    case Op::both:
    case Op::either: {
      const auto is_neutral = [&](std::optional<Slot> side) { return side && (*side != 0) == (step.op == Op::both); };
      if (is_neutral(a) && is_zero_or_one(program[step.b].instruction.op)) return step.b;
      if (is_neutral(b) && is_zero_or_one(program[step.a].instruction.op)) return step.a;
      return std::nullopt;
    }
    case Op::add:
    case Op::multiply: {
      const Slot neutral = step.op == Op::add ? 0 : 1;
      return a == neutral ? step.b : b == neutral ? std::optional(step.a) : std::nullopt;
    }
    case Op::divide:
    case Op::ceil_div: return b == 1 ? std::optional(step.a) : std::nullopt;
    default: return std::nullopt;
  }
}

std::vector<Instruction> Specialised::code_for(std::vector<Node> outputs) const {
  for (Node& node : outputs) node = stand_in(node);
  return grouped(needed_for(outputs, code_));
}

}  // namespace foretune
