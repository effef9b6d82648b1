#include "predictor/spec/program.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

Slot truth(bool holds) { return holds ? 1 : 0; }

// Conditions change from problem to problem, so a branch on one would often be mispredicted.
Slot pick(bool condition, Slot if_true, Slot if_false) { return if_false ^ ((if_true ^ if_false) & -truth(condition)); }

struct Division {
  Slot quotient;
  Slot remainder;
};

// Many processors divide 32-bit numbers several times as fast as 64-bit ones.
Division divide(Slot a, Slot b) {
  if (static_cast<std::uint64_t>(a | b) >> 32 != 0) return {a / b, a % b};
  const auto small_a = static_cast<std::uint32_t>(a);
  const auto small_b = static_cast<std::uint32_t>(b);
  return {small_a / small_b, small_a % small_b};
}

Slot ceil_div(Slot a, Slot b) {
  const auto [quotient, remainder] = divide(a, b);
  return quotient + (truth(remainder != 0) & truth((a ^ b) >= 0));
}

Slot floor_of(double real) { return std::abs(real) < 0x1p63 ? static_cast<Slot>(std::floor(real)) : poison; }

[[gnu::always_inline]] inline Slot compute(Op op, Slot a, Slot b, const Slot& c) {
  Slot result = 0;
  switch (op) {
    case Op::select: return pick(a != 0, b, c);
    case Op::both: return truth(a != 0) & truth(b != 0);
    case Op::either: return truth((a | b) != 0);
    case Op::add: return __builtin_add_overflow(a, b, &result) ? poison : result;
    case Op::subtract: return __builtin_sub_overflow(a, b, &result) ? poison : result;
    case Op::multiply: return __builtin_mul_overflow(a, b, &result) ? poison : result;
    case Op::divide: return b == 0 ? poison : divide(a, b).quotient;
    case Op::remainder: return b == 0 ? poison : divide(a, b).remainder;
    case Op::ceil_div: return b == 0 ? poison : ceil_div(a, b);
    case Op::minimum: return std::min(a, b);
    case Op::maximum: return std::max(a, b);
    case Op::shift_left: return b < 0 || b > 62 || __builtin_mul_overflow(a, Slot{1} << b, &result) ? poison : result;
    case Op::shift_right: return b < 0 || b > 63 ? poison : a >> b;
    case Op::gcd: return std::gcd(a, b);
    case Op::next_pow2:
      return a > Slot{1} << 62 ? poison
                               : static_cast<Slot>(std::bit_ceil(static_cast<std::uint64_t>(std::max<Slot>(a, 1))));
    case Op::equal: return truth(a == b);
    case Op::less: return truth(a < b);
    case Op::less_equal: return truth(a <= b);
    case Op::to_real: return std::bit_cast<Slot>(static_cast<double>(a));
    case Op::real_add: return slot_of(real_of(a) + real_of(b));
    case Op::real_subtract: return slot_of(real_of(a) - real_of(b));
    case Op::real_multiply: return slot_of(real_of(a) * real_of(b));
    case Op::real_divide: return b == 0 ? poison : slot_of(real_of(a) / real_of(b));
    case Op::real_minimum: return real_of(a) < real_of(b) ? a : b;
    case Op::real_maximum: return real_of(a) < real_of(b) ? b : a;
    case Op::real_less: return truth(real_of(a) < real_of(b));
    case Op::real_less_equal: return truth(real_of(a) <= real_of(b));
    case Op::log2: return slot_of(std::log2(real_of(a)));
    case Op::sqrt: return slot_of(std::sqrt(real_of(a)));
    case Op::floor: return floor_of(real_of(a));
    default: return poison;
  }
}

// Only the side of a condition that is not taken may be poisoned without harm.
Slot with_poison(Op op, Slot a, Slot c) {
  if (a == poison) return poison;
  if (op == Op::select && a == 0) return c;
  return (op == Op::both && a == 0) || (op == Op::either && a != 0) ? truth(a != 0) : poison;
}

template <Op Only>
const Instruction* run_group(const Instruction* step, const Instruction* end, Slot* slots) {
  do {
    const Slot a = slots[step->a];
    const Slot b = slots[step->b];
    slots[step->out] = __builtin_expect(std::min(a, b) == poison, 0) ? with_poison(Only, a, slots[step->c])
                                                                     : compute(Only, a, b, slots[step->c]);
  } while (++step != end && step->op == Only);
  return step;
}

template <std::size_t... Ops>
constexpr auto group_runners(std::index_sequence<Ops...> /*all*/) {
  return std::array{&run_group<static_cast<Op>(Ops)>...};
}

// By node, up to the last that `code` computes. An operand comes before what it is used for.
std::vector<bool> computed_by(const std::vector<Instruction>& code) {
  std::vector<bool> is_computed(code.empty() ? 0 : std::ranges::max(code, {}, &Instruction::out).out + 1);
  for (const Instruction& step : code) is_computed[step.out] = true;
  return is_computed;
}

}  // namespace

Slot slot_of(double real) { return std::isfinite(real) ? std::bit_cast<Slot>(real + 0.0) : poison; }

void run(std::span<const Instruction> code, Slot* slots) {
  static constexpr auto runners = group_runners(std::make_index_sequence<op_count>());
  const Instruction* const end = code.data() + code.size();
  for (const Instruction* step = code.data(); step != end;)
    step = runners[static_cast<std::size_t>(step->op)](step, end, slots);
}

std::vector<Instruction> grouped(const std::vector<Instruction>& code) {
  const std::vector<bool> is_computed = computed_by(code);
  std::vector<std::vector<std::size_t>> readers(is_computed.size());
  std::vector<int> awaited(code.size());
  std::array<std::vector<std::size_t>, op_count> ready;
  const auto offer = [&](std::size_t i) {
    if (awaited[i] == 0) ready[static_cast<std::size_t>(code[i].op)].push_back(i);
  };
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const Node operand : {code[i].a, code[i].b, code[i].c}) {
      if (!is_computed[operand]) continue;
      readers[operand].push_back(i);
      ++awaited[i];
    }
    offer(i);
  }
  std::vector<Instruction> ordered;
  while (ordered.size() < code.size()) {
    std::vector<std::size_t>& group =
        *std::ranges::max_element(ready, {}, [](const auto& each) { return each.size(); });
    for (std::size_t done = 0; done < group.size(); ++done) {  // NOLINT(modernize-loop-convert): the group grows
      ordered.push_back(code[group[done]]);
      for (const std::size_t reader : readers[ordered.back().out]) {
        --awaited[reader];
        offer(reader);
      }
    }
    group.clear();
  }
  return ordered;
}

std::vector<Instruction> needed_for(std::span<const Node> outputs, const std::vector<Instruction>& code) {
  std::vector<bool> is_needed(computed_by(code).size());
  for (const Node node : outputs) {
    if (node < is_needed.size()) is_needed[node] = true;
  }
  std::vector<Instruction> needed;
  for (auto step = code.rbegin(); step != code.rend(); ++step) {
    if (!is_needed[step->out]) continue;
    is_needed[step->a] = is_needed[step->b] = is_needed[step->c] = true;
    needed.push_back(*step);
  }
  std::ranges::reverse(needed);
  return needed;
}

Program::Program() {
  constant(Kind::integer, 0);
  constant(Kind::integer, 1);
}

Node Program::push(Info info) {
  if (nodes_.size() >= max_nodes) {
    throw InputError(concat("the expressions hold more than ", with_commas(max_nodes), " operations in all"));
  }
  info.instruction.out = static_cast<Node>(nodes_.size());
  nodes_.push_back(info);
  return info.instruction.out;
}

Node Program::input(Kind kind, std::uint32_t level, bool per_problem) {
  return push({{Op::input}, kind, level, per_problem});
}

Node Program::constant(Kind kind, Slot slot) {
  if (const auto known = constants_.find({kind, slot}); known != constants_.end()) return known->second;
  return constants_[{kind, slot}] = push({{Op::constant}, kind, 0, false, slot});
}

Node Program::constant(const Value& value) {
  return constant(value.kind(), value.kind() == Kind::word ? intern(value.word()) : encode(value));
}

Node Program::apply(Op op, Kind kind, Node a, Node b, Node c) {
  const auto is_constant = [&](Node node) { return nodes_[node].instruction.op == Op::constant; };
  if (op == Op::select && b == c) return b;
  if (op == Op::select && is_constant(a)) return nodes_[a].constant != 0 ? b : c;
  if (op == Op::multiply && (a == yes || b == yes)) return a == yes ? b : a;
  if (op == Op::add && (a == no || b == no)) return a == no ? b : a;
  if ((op == Op::both && a == no) || (op == Op::either && a == yes)) return a;
  if (op != Op::select && is_constant(a) && is_constant(b)) {
    std::array<Slot, 3> slots = {nodes_[a].constant, nodes_[b].constant, 0};
    run(std::array{Instruction{op, 2, 0, 1}}, slots.data());
    if (slots[2] != poison) return constant(kind, slots[2]);
  }
  const Instruction key{op, 0, a, b, c};
  if (const auto known = applied_.find(key); known != applied_.end()) return known->second;
  return applied_[key] = push({key, kind, std::max({nodes_[a].level, nodes_[b].level, nodes_[c].level}),
                               nodes_[a].per_problem || nodes_[b].per_problem || nodes_[c].per_problem});
}

Slot Program::intern(const std::string& word) {
  const auto [entry, is_new] = word_numbers_.emplace(word, static_cast<Slot>(words_.size()));
  if (is_new) words_.push_back(word);
  return entry->second;
}

std::optional<Slot> Program::find_word(std::string_view word) const {
  const auto entry = word_numbers_.find(word);
  return entry == word_numbers_.end() ? std::nullopt : std::optional(entry->second);
}

Slot Program::encode(const Value& value) const {
  switch (value.kind()) {
    case Kind::integer: return value.integer();
    case Kind::real: return slot_of(value.real());
    default: return find_word(value.word()).value_or(poison);
  }
}

Value Program::decode(Node node, Slot slot) const {
  switch (nodes_[node].kind) {
    case Kind::integer: return slot;
    case Kind::real: return real_of(slot);
    default: return words_.at(static_cast<std::size_t>(slot));
  }
}

std::string Program::cause(Node node, const Slot* slots) const {
  for (;;) {
    const Instruction& step = nodes_[node].instruction;
    const Node second = step.op == Op::select && slots[step.a] == 0 ? step.c : step.b;
    if (slots[step.a] == poison || slots[second] == poison) {
      node = slots[step.a] == poison ? step.a : second;
      continue;
    }
    switch (step.op) {
      case Op::divide:
      case Op::remainder:
      case Op::ceil_div: return "division by zero";
      case Op::real_divide: return slots[step.b] == 0 ? "division by zero" : "overflow";
      case Op::log2: return "the logarithm of a number that is not positive";
      case Op::sqrt: return "the square root of a negative number";
      default: return "overflow";
    }
  }
}

}  // namespace foretune
