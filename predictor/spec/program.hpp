// All of a spec's expressions, compiled into one graph without repeats and evaluated as straight-line code.
//
// Nothing branches and nothing throws while a program runs. Overflow and division by zero give a poisoned value, which
// spreads to whatever uses it, except from the side of `&&`, `||` or `?:` that is not taken.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "foretune/value.hpp"

namespace foretune {

using Node = std::uint32_t;
/// A node's value: an integer, the bits of a real, or the number of a word.
using Slot = std::int64_t;

/// For every kind. As a real it would be -0.0, which evaluation never produces.
inline constexpr Slot poison = std::numeric_limits<Slot>::min();

inline double real_of(Slot slot) { return std::bit_cast<double>(slot); }
Slot slot_of(double real);

// clang-format off
enum class Op : std::uint8_t {
  input, constant, select, both, either,
  add, subtract, multiply, divide, remainder, ceil_div, minimum, maximum, shift_left, shift_right, gcd, next_pow2,
  equal, less, less_equal, to_real,
  real_add, real_subtract, real_multiply, real_divide, real_minimum, real_maximum, real_less, real_less_equal,
  log2, sqrt, floor,
};
// clang-format on

inline constexpr std::size_t op_count = static_cast<std::size_t>(Op::floor) + 1;

/// Whether the first operand decides if the second one matters.
constexpr bool has_condition(Op op) { return op == Op::select || op == Op::both || op == Op::either; }

struct Instruction {
  Op op = Op::constant;
  Node out = 0;
  Node a = 0;
  Node b = 0;
  Node c = 0;
  friend auto operator<=>(const Instruction&, const Instruction&) = default;  // NOLINT(modernize-use-nullptr)
};

void run(std::span<const Instruction> code, Slot* slots);
/// The same work with like instructions together, which `run` goes through several times as fast.
std::vector<Instruction> grouped(const std::vector<Instruction>& code);
/// The part of `code` that `outputs` depend on.
std::vector<Instruction> needed_for(std::span<const Node> outputs, const std::vector<Instruction>& code);

class Program {
 public:
  struct Info {
    Instruction instruction;
    Kind kind = Kind::integer;
    /// The node is known once this many parameters are. One more than their count if it needs a binary's resources.
    std::uint32_t level = 0;
    /// Whether it depends on the problem or on the caller's limits.
    bool per_problem = false;
    Slot constant = 0;
  };

  static constexpr std::size_t max_nodes = 100'000;
  /// The integers 0 and 1.
  static constexpr Node no = 0;
  static constexpr Node yes = 1;

  Program();

  Node input(Kind kind, std::uint32_t level, bool per_problem);
  Node constant(const Value& value);
  /// Folds constants and reuses an equal node. The operands must be of the kinds that `op` takes.
  Node apply(Op op, Kind kind, Node a, Node b = no, Node c = no);

  /// Gives a word its number.
  Slot intern(const std::string& word);
  std::optional<Slot> find_word(std::string_view word) const;
  const std::vector<std::string>& words() const { return words_; }

  /// A word must have been interned.
  Slot encode(const Value& value) const;
  Value decode(Node node, Slot slot) const;
  /// Why `node` is poisoned, for example "division by zero".
  std::string cause(Node node, const Slot* slots) const;

  const Info& operator[](Node node) const { return nodes_[node]; }
  std::size_t size() const { return nodes_.size(); }

 private:
  Node push(Info info);
  Node constant(Kind kind, Slot slot);

  std::vector<Info> nodes_;
  std::map<Instruction, Node> applied_;
  std::map<std::pair<Kind, Slot>, Node> constants_;
  std::vector<std::string> words_;
  std::map<std::string, Slot, std::less<>> word_numbers_;
};

}  // namespace foretune
