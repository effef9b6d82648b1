#include <algorithm>
#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/spec.hpp"
#include "tuner/drafts/python_expression.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t max_python_steps = 1'000'000;
constexpr std::size_t max_translation = 4096;
constexpr std::int64_t max_written_power = 8;

[[noreturn]] void unsupported(const PythonExpression& expression) {
  throw InputError(concat(quote(expression.kind == "call" ? expression.value.text() : expression.kind),
                          " is not supported in that place"));
}

// Integers are exact in a double as far as any size goes.
Document number_from(double number, bool is_integer) {
  if (!(std::abs(number) < 0x1p53)) throw InputError("a number is too large, or is divided by zero");
  return is_integer ? Document(std::llround(number)) : Document(number);
}

Document arithmetic(const PythonExpression& expression, const Document& left, const Document& right) {
  const std::string& kind = expression.kind;
  const double a = left.real();
  const double b = right.real();
  const bool is_integer = left.is(Document::Type::integer) && right.is(Document::Type::integer);
  const std::map<std::string_view, double> results = {{"+", a + b},
                                                      {"-", a - b},
                                                      {"*", a * b},
                                                      {"//", std::floor(a / b)},
                                                      {"%", a - std::floor(a / b) * b},
                                                      {"<<", a * std::exp2(b)},
                                                      {">>", std::floor(a / std::exp2(b))}};
  const std::map<std::string_view, bool> truths = {{"==", a == b},
                                                   {"!=", a != b},
                                                   {"<", a < b},
                                                   {"<=", a <= b},
                                                   {">", a > b},
                                                   {">=", a >= b},
                                                   {"and", a != 0 && b != 0},
                                                   {"or", a != 0 || b != 0}};
  if (results.contains(kind)) return number_from(results.at(kind), is_integer);
  if (truths.contains(kind)) return truths.at(kind) ? 1 : 0;
  if (kind == "**") return number_from(std::pow(a, b), is_integer && b >= 0);
  if (kind != "/") unsupported(expression);
  return number_from(a / b, false);
}

Document called(const PythonExpression& call, const Document::Array& arguments) {
  const std::string& function = call.value.text();
  if (arguments.empty()) unsupported(call);
  if (function == "list") return arguments[0].items();
  if (function == "len") return arguments[0].items().size();
  if (function == "int") return number_from(std::trunc(arguments[0].real()), true);
  if (function == "ceil") return number_from(std::ceil(arguments[0].real()), true);
  if (function == "min" || function == "max") {
    const Document::Array& items = arguments.size() == 1 ? arguments[0].items() : arguments;
    if (items.empty()) unsupported(call);
    return function == "min" ? std::ranges::min(items, {}, &Document::real)
                             : std::ranges::max(items, {}, &Document::real);
  }
  if (function != "range") unsupported(call);
  const double step = arguments.size() > 2 ? arguments[2].real() : 1;
  const double first = arguments.size() > 1 ? arguments[0].real() : 0;
  const double count = std::ceil((arguments[arguments.size() > 1 ? 1 : 0].real() - first) / step);
  if (!(count <= max_values)) throw InputError(concat("a range may have at most ", max_values, " values"));
  Document::Array items;
  for (int i = 0; i < count; ++i) items.push_back(number_from(first + i * step, true));
  return items;
}

Document value_within(const PythonExpression& expression, const PythonNames& names, std::size_t& steps) {
  const auto& [kind, value, parts] = expression;
  if (kind == "constant") return value;
  if (kind == "name" && !names.contains(value.text())) throw InputError("unknown name " + quote(value.text()));
  if (kind == "name") return names.at(value.text());
  const auto of = [&](const PythonExpression& part, const PythonNames& scope) {
    Document result = value_within(part, scope, steps);
    steps += result.is(Document::Type::array) ? result.items().size() + 1 : 1;
    if (steps > max_python_steps) throw InputError("it takes too many steps");
    return result;
  };
  if (kind == "if") return of(parts[of(parts[0], names).real() != 0 ? 1 : 2], names);
  Document::Array items;
  if (kind == "for") {
    PythonNames scope = names;
    for (const Document sequence = of(parts[1], names); const Document& item : sequence.items()) {
      scope[value.text()] = item;
      const auto holds = [&](const PythonExpression& condition) { return of(condition, scope).real() != 0; };
      if (std::all_of(parts.begin() + 2, parts.end(), holds)) items.push_back(of(parts[0], scope).value());
    }
    return items;
  }
  for (const PythonExpression& part : parts) items.push_back(of(part, names));
  if (kind == "list") return items;
  if (kind == "call") return called(expression, items);
  if (kind == "not") return items[0].real() == 0 ? 1 : 0;
  if (kind == "index") {
    if (items[1].integer() < 0 || items[1].integer() >= std::ssize(items[0].items()))
      throw InputError("an index is out of range");
    return items[0].items()[items[1].integer()];
  }
  if (kind != "+" || !items[0].is(Document::Type::array)) return arithmetic(expression, items[0], items[1]);
  for (const Document& item : items[1].items()) items[0].push_back(item);
  return items[0];
}

struct Translation {
  std::string text;
  bool is_real = false;
  /// C and Python round the quotient of such a number differently.
  bool may_be_negative = false;
};

Translation translation_of(const Document& constant) {
  if (constant.is(Document::Type::text)) return {concat('\'', constant.text(), '\'')};
  const bool is_real = constant.is(Document::Type::real);
  return {is_real ? concat("real(", constant.real(), ')') : concat(constant.integer()), is_real, constant.real() < 0};
}

class Translator {
 public:
  Translator(const PythonNames& parameters, const PythonNames& constants)
      : parameters_(parameters), constants_(constants) {}

  Translation of(const PythonExpression& expression) const {
    Translation result =
        is_constant(expression) ? translation_of(python_value(expression, constants_)) : of_variable(expression);
    if (result.text.size() > max_translation) throw InputError("it is too long");
    return result;
  }

 private:
  bool is_constant(const PythonExpression& expression) const {
    if (expression.kind == "name") return !parameters_.contains(expression.value.text());
    return std::ranges::all_of(expression.parts, [&](const PythonExpression& part) { return is_constant(part); });
  }

  Translation of_variable(const PythonExpression& expression) const {
    const auto& [kind, value, parts] = expression;
    Translation all;
    std::vector<std::string> texts;
    const auto add = [&](const Translation& part) {
      all = {{}, all.is_real || part.is_real, all.may_be_negative || part.may_be_negative};
      texts.push_back(part.text);
    };
    const auto as = [&](const auto&... pieces) {
      return Translation{concat(pieces...), all.is_real, all.may_be_negative};
    };
    if (kind == "name") {
      for (const Document& each : parameters_.at(value.text()).items()) add(translation_of(each));
      return as(value.text());
    }
    if (kind == "call" && parts.size() == 1 && (value.text() == "min" || value.text() == "max"))
      return translation_of(python_value(expression, parameters_));  // of a parameter's values
    if (kind == "in" || kind == "not in") {
      const std::string left = of(parts[0]).text;
      for (const Document list = python_value(parts[1], constants_); const Document& item : list.items())
        texts.push_back(concat(left, " == ", translation_of(item).text));
      return {concat(kind == "in" ? "(" : "!(", texts.empty() ? "0" : join(texts, " || "), ')')};
    }
    for (const PythonExpression& part : parts) add(of(part));
    if (kind == "call") return as(value.text(), '(', join(texts, ", "), ')');
    if (kind == "not") return {concat("!(", texts[0], ')')};
    if (kind == "if") return as('(', texts[0], " ? ", texts[1], " : ", texts[2], ')');
    if (kind == "list" || kind == "for" || kind == "index") unsupported(expression);
    const std::string& a = texts[0];
    const std::string& b = texts[1];
    if (kind == "and" || kind == "or") return {concat('(', a, kind == "and" ? " && " : " || ", b, ')')};
    if (kind == "/") return {concat("(real(", a, ") / ", b, ')'), true, all.may_be_negative};
    if (kind == "**" && a == "2") return as("(1 << ", b, ')');
    if (kind == "**") {
      const std::int64_t power = parse_integer(b).value_or(0);
      if (power < 1 || power > max_written_power) unsupported(expression);
      return as('(', join(std::vector(power, a), " * "), ')');
    }
    const bool is_plain = !all.is_real && !all.may_be_negative;
    if (kind == "//") return is_plain ? as('(', a, " / ", b, ')') : as("floor(real(", a, ") / ", b, ')');
    if (kind == "%" && !is_plain) return as('(', a, " - floor(real(", a, ") / ", b, ") * ", b, ')');
    all.may_be_negative = all.may_be_negative || kind == "-";
    return as('(', a, ' ', kind, ' ', b, ')');
  }

  const PythonNames& parameters_;
  const PythonNames& constants_;
};

}  // namespace

Document python_value(const PythonExpression& expression, const PythonNames& names) {
  std::size_t steps = 0;
  return value_within(expression, names, steps);
}

std::string spec_expression(const PythonExpression& expression, const PythonNames& parameters,
                            const PythonNames& constants) {
  return Translator(parameters, constants).of(expression).text;
}

}  // namespace foretune::tuner
