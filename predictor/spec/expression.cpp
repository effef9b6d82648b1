#include "predictor/spec/expression.hpp"

#include <array>
#include <cctype>
#include <utility>
#include <vector>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/operators.hpp"

namespace foretune {
namespace {

struct Infix {
  std::string_view symbol;
  int precedence;
};

constexpr int comparison = 3;
// A symbol stands before any other that it starts with.
constexpr std::array<Infix, 15> infixes = {{{"||", 1},
                                            {"&&", 2},
                                            {"<<", 4},
                                            {">>", 4},
                                            {"==", comparison},
                                            {"!=", comparison},
                                            {"<=", comparison},
                                            {">=", comparison},
                                            {"<", comparison},
                                            {">", comparison},
                                            {"+", 5},
                                            {"-", 5},
                                            {"*", 6},
                                            {"/", 6},
                                            {"%", 6}}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
// Names with a dollar sign are foretune's own, and cannot clash with a spec's.
bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '$';
}

class Parser {
 public:
  Parser(std::string_view text, const Scope& scope, Program& program) : text_(text), scope_(scope), program_(program) {}

  Node parse() {
    try {
      const Node node = conditional();
      if (!rest().empty()) throw InputError(concat("unexpected ", quote(rest()), hint()));
      return node;
    } catch (const InputError& error) {
      throw InputError(
          concat(error.what(), " (column ", std::min(position_ + 1, text_.size()), " of ", quote(text_), ')'));
    }
  }

 private:
  std::string_view rest() {
    while (position_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[position_])) != 0) ++position_;
    return text_.substr(position_);
  }

  std::string_view hint() {
    if (rest().starts_with("and")) return "; write &&";
    if (rest().starts_with("or")) return "; write ||";
    return rest().starts_with('=') ? "; write ==" : "";
  }

  bool accept(std::string_view symbol) {
    if (!rest().starts_with(symbol)) return false;
    position_ += symbol.size();
    return true;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) throw InputError(concat("expected ", quote(symbol), hint()));
  }

  Node nested(Node (Parser::*part)()) {
    if (++depth_ > max_expression_depth)
      throw InputError(concat("nested more than ", max_expression_depth, " levels deep"));
    const Node node = (this->*part)();
    --depth_;
    return node;
  }

  Node conditional() {
    const Node condition = binary(1);
    if (!accept("?")) return condition;
    const Node if_true = nested(&Parser::conditional);
    expect(":");
    return apply_condition(condition, if_true, nested(&Parser::conditional), program_);
  }

  const Infix* next_infix() {
    for (const Infix& infix : infixes) {
      if (rest().starts_with(infix.symbol)) return &infix;
    }
    return nullptr;
  }

  Node binary(int min_precedence) {
    Node left = unary();
    bool compared = false;
    for (const Infix* infix = next_infix(); infix != nullptr && infix->precedence >= min_precedence;
         infix = next_infix()) {
      // C would compare the truth of `a < b` with c, which nobody means.
      if (infix->precedence == comparison && std::exchange(compared, true)) {
        throw InputError("comparisons do not chain; join them with &&");
      }
      position_ += infix->symbol.size();
      left = apply_operator(infix->symbol, left, binary(infix->precedence + 1), program_);
    }
    return left;
  }

  Node unary() {
    if (accept("-")) return apply_operator("-", Program::no, nested(&Parser::unary), program_);
    if (accept("!")) return apply_operator("==", nested(&Parser::unary), Program::no, program_);
    if (accept("(")) {
      const Node node = nested(&Parser::conditional);
      expect(")");
      return node;
    }
    if (rest().empty()) throw InputError("the expression ends too early");
    if (rest().front() == '\'' || rest().front() == '"') return word();
    if (!is_name_character(rest().front())) throw InputError(concat("unexpected ", quote(rest())));
    return is_digit(rest().front()) ? number() : name();
  }

  Node word() {
    const std::size_t end = text_.find(text_[position_], position_ + 1);
    if (end == std::string_view::npos) throw InputError("a quote is not closed");
    const std::string word(text_.substr(position_ + 1, end - position_ - 1));
    if (!program_.find_word(word)) throw InputError(unknown_name("word", word, program_.words()));
    position_ = end + 1;
    return program_.constant(word);
  }

  std::string_view token() {
    const std::size_t start = position_;
    const auto in_exponent = [&] {
      return is_digit(text_[start]) && (text_[position_] == '-' || text_[position_] == '+') &&
             (text_[position_ - 1] == 'e' || text_[position_ - 1] == 'E');
    };
    while (position_ < text_.size() && (is_name_character(text_[position_]) || in_exponent())) ++position_;
    return text_.substr(start, position_ - start);
  }

  Node number() {
    std::string digits(token());
    std::erase(digits, '_');
    const Value value = Value::parse(digits);
    if (value.kind() == Kind::word) throw InputError(concat(quote(digits), " is not a number"));
    if (value.kind() == Kind::real && digits.find_first_of(".eE") == std::string::npos) {
      throw InputError(concat(digits, " does not fit in 64 bits"));
    }
    return program_.constant(value);
  }

  Node name() {
    const std::size_t start = position_;
    const std::string_view name = token();
    if (accept("(")) {
      std::vector<Node> arguments = {nested(&Parser::conditional)};
      while (accept(",")) arguments.push_back(nested(&Parser::conditional));
      expect(")");
      return apply_function(name, arguments, program_);
    }
    if (const auto entry = scope_.find(name); entry != scope_.end()) return entry->second;
    if (name == "true" || name == "false") return name == "true" ? Program::yes : Program::no;
    position_ = start;
    std::vector<std::string> names;
    for (const auto& entry : scope_) names.push_back(entry.first);
    throw InputError(unknown_name("name", name, names));
  }

  std::string_view text_;
  const Scope& scope_;
  Program& program_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace

Node parse_expression(std::string_view text, const Scope& scope, Program& program) {
  if (text.size() > max_expression_length) {
    throw InputError(concat("an expression may have at most ", with_commas(max_expression_length),
                            " characters; name its parts under [derived]"));
  }
  return Parser(text, scope, program).parse();
}

}  // namespace foretune
