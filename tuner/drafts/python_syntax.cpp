#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "tuner/drafts/python_expression.hpp"

namespace foretune::tuner {
namespace {

// Bounds on the stack that parsing and evaluating take.
constexpr int max_python_depth = 64;
constexpr int max_python_operators = 1000;

bool is_python_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.'; }

class PythonParser {
 public:
  explicit PythonParser(std::string_view text) : rest_(text) {}

  PythonExpression whole() {
    PythonExpression parsed = conditional();
    if (!trim(rest_).empty()) fail();
    return parsed;
  }

 private:
  using Parse = PythonExpression (PythonParser::*)();

  [[noreturn]] void fail() const {
    throw InputError(trim(rest_).empty() ? "it ends too soon" : concat("unexpected ", quote(trim(rest_))));
  }

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    const bool goes_on =
        rest_.size() > token.size() && is_python_word(token.back()) && is_python_word(rest_[token.size()]);
    if (!rest_.starts_with(token) || goes_on) return false;
    if (token != "," && ++operators_ > max_python_operators) throw InputError("it is too long");
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }

  std::string word() {
    rest_ = trim(rest_);
    auto length = static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_python_word) - rest_.begin());
    if (length == 0) fail();
    const bool is_exponent = std::isdigit(static_cast<unsigned char>(rest_[0])) != 0 && rest_[length - 1] == 'e';
    if (is_exponent) length = std::min(rest_.find_first_not_of("0123456789", length + 1), rest_.size());
    return std::string(std::exchange(rest_, rest_.substr(length)).substr(0, length));
  }

  PythonExpression chain(std::initializer_list<const char*> symbols, Parse operand) {
    PythonExpression left = (this->*operand)();
    for (;;) {
      const auto* symbol = std::ranges::find_if(symbols, [&](const char* each) { return accept(each); });
      if (symbol == symbols.end()) return left;
      left = {*symbol, {}, {std::move(left), (this->*operand)()}};
    }
  }

  PythonExpression conditional() {
    if (++depth_ > max_python_depth) throw InputError("it is nested too deeply");
    PythonExpression result = either();
    if (accept("if")) {
      PythonExpression condition = either();
      expect("else");
      result = {"if", {}, {std::move(condition), std::move(result), conditional()}};
    }
    --depth_;
    return result;
  }

  PythonExpression either() { return chain({"or"}, &PythonParser::both); }
  PythonExpression both() { return chain({"and"}, &PythonParser::negation); }
  PythonExpression negation() { return accept("not") ? PythonExpression{"not", {}, {negation()}} : comparison(); }

  // a < b < c means a < b and b < c.
  PythonExpression comparison() {
    constexpr std::array symbols = {"==", "!=", "<=", ">=", "<", ">", "in", "not in"};
    PythonExpression left = shift();
    std::optional<PythonExpression> all;
    for (;;) {
      const auto* symbol = std::ranges::find_if(symbols, [&](const char* each) { return accept(each); });
      if (symbol == symbols.end()) return all.value_or(left);
      PythonExpression right = shift();
      PythonExpression one{*symbol, {}, {std::exchange(left, right), right}};
      all = all ? PythonExpression{"and", {}, {std::move(*all), std::move(one)}} : std::move(one);
    }
  }

  PythonExpression shift() { return chain({"<<", ">>"}, &PythonParser::sum); }
  PythonExpression sum() { return chain({"+", "-"}, &PythonParser::product); }
  PythonExpression product() { return chain({"*", "//", "/", "%"}, &PythonParser::power); }

  PythonExpression power() {
    if (accept("-")) return {"-", {}, {{"constant", 0}, power()}};
    PythonExpression base = atom();
    while (accept("[")) {
      base = {"index", {}, {std::move(base), conditional()}};
      expect("]");
    }
    return accept("**") ? PythonExpression{"**", {}, {std::move(base), power()}} : base;
  }

  // Up to the closing bracket. `is_sequence` if it is more than one expression in brackets.
  PythonExpression items(std::string_view closing, bool& is_sequence) {
    PythonExpression list{"list"};
    while (!accept(closing)) {
      list.parts.push_back(conditional());
      if (list.parts.size() == 1 && accept("for")) {
        list = {"for", word(), std::move(list.parts)};
        expect("in");
        list.parts.push_back(either());
        while (accept("if")) list.parts.push_back(either());
        is_sequence = true;
      } else if (accept(",")) {
        is_sequence = true;
        continue;
      }
      expect(closing);
      break;
    }
    return list;
  }

  PythonExpression atom() {
    bool is_sequence = false;
    if (accept("[")) return items("]", is_sequence);
    if (accept("(")) {
      PythonExpression inner = items(")", is_sequence);
      return is_sequence || inner.parts.empty() ? inner : inner.parts.front();
    }
    for (const char* mark : {"'", "\""}) {
      if (!accept(mark)) continue;
      const std::size_t end = rest_.find(mark);
      if (end == std::string_view::npos) fail();
      return {"constant", std::exchange(rest_, rest_.substr(end + 1)).substr(0, end)};
    }
    const std::string name = word();
    if (const auto integer = parse_integer(name)) return {"constant", *integer};
    if (!is_identifier(name) && parse_real(name)) return {"constant", parse_real(name)};
    if (name == "True" || name == "true" || name == "False" || name == "false")
      return {"constant", name.size() == 4 ? 1 : 0};
    if (!accept("(")) return {"name", name};
    PythonExpression arguments = items(")", is_sequence);
    return {"call", name.substr(name.rfind('.') + 1),
            arguments.kind == "for" ? std::vector{arguments} : arguments.parts};
  }

  std::string_view rest_;
  int depth_ = 0;
  int operators_ = 0;
};

}  // namespace

PythonExpression PythonExpression::parse(std::string_view text) { return PythonParser(text).whole(); }

}  // namespace foretune::tuner
