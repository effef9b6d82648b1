#include "predictor/spec/operators.hpp"

#include <array>
#include <vector>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/element_type.hpp"

namespace foretune {
namespace {

struct Arithmetic {
  std::string_view name;
  Op on_integers;
  Op on_reals;  // Op::input where reals are refused
};

constexpr std::array<Arithmetic, 15> arithmetic = {{{"+", Op::add, Op::real_add},
                                                    {"-", Op::subtract, Op::real_subtract},
                                                    {"*", Op::multiply, Op::real_multiply},
                                                    {"/", Op::divide, Op::real_divide},
                                                    {"<", Op::less, Op::real_less},
                                                    {"<=", Op::less_equal, Op::real_less_equal},
                                                    {"min", Op::minimum, Op::real_minimum},
                                                    {"max", Op::maximum, Op::real_maximum},
                                                    {"%", Op::remainder, Op::input},
                                                    {"<<", Op::shift_left, Op::input},
                                                    {">>", Op::shift_right, Op::input},
                                                    {"&&", Op::both, Op::input},
                                                    {"||", Op::either, Op::input},
                                                    {"ceil_div", Op::ceil_div, Op::input},
                                                    {"gcd", Op::gcd, Op::input}}};

struct Function {
  std::string_view name;
  std::size_t arity;  // 0 for two or more
};

constexpr std::array<Function, 13> functions = {{{"min", 0},
                                                 {"max", 0},
                                                 {"ceil_div", 2},
                                                 {"round_up", 2},
                                                 {"gcd", 2},
                                                 {"next_pow2", 1},
                                                 {"abs", 1},
                                                 {"real", 1},
                                                 {"floor", 1},
                                                 {"ceil", 1},
                                                 {"log2", 1},
                                                 {"sqrt", 1},
                                                 {"size_of", 1}}};

Node as_real(Node node, Program& program) {
  if (program[node].kind == Kind::word) throw InputError("a word cannot be mixed with a number");
  return program[node].kind == Kind::real ? node : program.apply(Op::to_real, Kind::real, node);
}

Kind unify(Node& a, Node& b, Program& program) {
  if (program[a].kind != program[b].kind) {
    a = as_real(a, program);
    b = as_real(b, program);
  }
  return program[a].kind;
}

Node size_of_type(Node type, Program& program) {
  if (program[type].kind != Kind::word) throw InputError("size_of takes a type such as 'fp16'");
  Node size = program.apply(Op::divide, Kind::integer, Program::yes, Program::no);
  for (std::size_t i = element_types.size(); i-- > 0;) {
    const Node matches = apply_operator("==", type, program.constant(std::string(element_types[i].name)), program);
    size = apply_condition(matches, program.constant(element_types[i].bytes), size, program);
  }
  return size;
}

Node apply_unary(std::string_view name, Node x, Program& program) {
  const auto negated = [&](Node node) { return apply_operator("-", Program::no, node, program); };
  if (name == "size_of") return size_of_type(x, program);
  if (name == "abs") return apply_operator("max", x, negated(x), program);
  if (name == "real") return as_real(x, program);
  if (name == "floor") return program.apply(Op::floor, Kind::integer, as_real(x, program));
  if (name == "ceil") return negated(apply_unary("floor", negated(x), program));
  if (name == "log2") return program.apply(Op::log2, Kind::real, as_real(x, program));
  if (name == "sqrt") return program.apply(Op::sqrt, Kind::real, as_real(x, program));
  if (program[x].kind != Kind::integer) throw InputError("next_pow2 takes an integer");
  return program.apply(Op::next_pow2, Kind::integer, x);
}

}  // namespace

Node apply_operator(std::string_view symbol, Node left, Node right, Program& program) {
  if (symbol == ">" || symbol == ">=") {
    std::swap(left, right);
    symbol = symbol == ">" ? "<" : "<=";
  }
  const Kind kind = unify(left, right, program);
  if (symbol == "==" || symbol == "!=") {
    const Node equal = program.apply(Op::equal, Kind::integer, left, right);
    return symbol == "==" ? equal : program.apply(Op::equal, Kind::integer, equal, Program::no);
  }
  const Arithmetic& entry = arithmetic[index_named(arithmetic, symbol).value()];
  if (kind == Kind::word) throw InputError("words can only be compared with == and !=");
  if (kind == Kind::real && entry.on_reals == Op::input) throw InputError(concat(quote(symbol), " takes integers"));
  const bool compares = symbol == "<" || symbol == "<=";
  return program.apply(kind == Kind::real ? entry.on_reals : entry.on_integers, compares ? Kind::integer : kind, left,
                       right);
}

Node apply_condition(Node condition, Node if_true, Node if_false, Program& program) {
  if (program[condition].kind != Kind::integer) throw InputError("a condition must be a comparison or an integer");
  const Kind kind = unify(if_true, if_false, program);
  return program.apply(Op::select, kind, condition, if_true, if_false);
}

Node apply_function(std::string_view name, std::span<const Node> arguments, Program& program) {
  const auto index = index_named(functions, name);
  if (!index) throw InputError(unknown_name("function", name, names_of(functions)));
  const std::size_t arity = functions[*index].arity;
  if (arity == 0 ? arguments.size() < 2 : arguments.size() != arity) {
    throw InputError(concat(name, " takes ",
                            arity == 0   ? "two or more arguments"
                            : arity == 1 ? "one argument"
                                         : "two arguments"));
  }
  if (arity == 1) return apply_unary(name, arguments[0], program);
  if (name == "round_up") {
    return apply_operator("*", apply_operator("ceil_div", arguments[0], arguments[1], program), arguments[1], program);
  }
  Node result = arguments[0];
  for (const Node argument : arguments.subspan(1)) result = apply_operator(name, result, argument, program);
  return result;
}

}  // namespace foretune
