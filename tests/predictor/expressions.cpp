#include "predictor/toml/read_spec.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// With x = 7 and the word kind = 'b'.
Value value_of_expression(const std::string& expression) {
  const auto spec = parse_spec(concat("name = 'k'\n[problem]\nx = { min = -9, max = 9 }\nkind = ['a', 'b']\n"
                                      "[parameters]\nP = [1]\n[derived]\nresult = \"",
                                      expression, "\"\n"),
                               "k.toml");
  Evaluator evaluator(*spec, Device::named("h100"));
  evaluator.set_problem(bind_problem(*spec, Record{{"x", 7}, {"kind", "b"}}));
  evaluator.bind({}, true);
  return evaluator.value(spec->scope.at("result"));
}

std::string refusal_of_expression(const std::string& expression) {
  return refusal([&] { value_of_expression(expression); });
}

}  // namespace

TEST_CASE("expressions have C's operators and precedence") {
  const std::vector<std::pair<std::string, Value>> cases = {{"1 + 2 * x", 15},
                                                            {"(1 + 2) * x", 21},
                                                            {"x - 2 - 3", 2},
                                                            {"x / 2", 3},
                                                            {"x / 2.0", 3.5},
                                                            {"x % 4", 3},
                                                            {"1 << x - 4", 8},
                                                            {"-x + 1_000", 993},
                                                            {"x > 3 && x <= 7", 1},
                                                            {"!(x == 7) || 0", 0},
                                                            {"x < 0 ? 1 : x < 8 ? 2 : 3", 2},
                                                            {"kind == 'b' ? 'a' : 'b'", "a"},
                                                            {"device.multiprocessors", 132}};
  for (const auto& [expression, expected] : cases) {
    INFO(expression);
    CHECK(value_of_expression(expression) == expected);
  }
}

TEST_CASE("expressions have the functions that launch geometry needs") {
  const std::vector<std::pair<std::string, Value>> cases = {
      {"ceil_div(x, 2)", 4}, {"round_up(x, 4)", 8}, {"min(x, 9, 5)", 5},  {"max(x, 7.5)", 7.5},
      {"gcd(x * 6, 4)", 2},  {"next_pow2(x)", 8},   {"abs(-x)", 7},       {"floor(x / 2.0)", 3},
      {"ceil(x / 2.0)", 4},  {"log2(x + 1)", 3.0},  {"sqrt(x + 9)", 4.0}, {"size_of('fp16')", 2}};
  for (const auto& [expression, expected] : cases) {
    INFO(expression);
    CHECK(value_of_expression(expression) == expected);
  }
}

TEST_CASE("overflow and division by zero are errors, except on the side of a condition that is not taken") {
  CHECK_THAT(refusal_of_expression("x * 4611686018427387904"), contains("overflow"));
  CHECK_THAT(refusal_of_expression("x << 62"), contains("overflow"));
  CHECK_THAT(refusal_of_expression("1 / (x - 7)"), contains("division by zero"));
  CHECK_THAT(refusal_of_expression("1 % (x - 7)"), contains("division by zero"));
  CHECK(value_of_expression("x == 7 || 1 / (x - 7) > 0") == Value(1));
  CHECK(value_of_expression("x != 7 ? 1 / (x - 7) : 5") == Value(5));
}

TEST_CASE("a malformed expression is refused with its place") {
  for (const char* expression : {"x +", "(x", "x y", "x ? 1", "min(x)", "kind + 1", "x % 2.0", "@", ""}) {
    INFO(expression);
    CHECK_THAT(refusal_of_expression(expression), contains("k.toml:8"));
  }
  CHECK_THAT(refusal_of_expression("ceil_dvi(x, 2)"), contains("ceil_div"));
  CHECK_THAT(refusal_of_expression("device.multiprocesors"), contains("device.multiprocessors"));
}

TEST_CASE("an expression that is too long or too deep is refused") {
  CHECK_FALSE(refusal_of_expression(std::string(3000, '(') + "x" + std::string(3000, ')')).empty());
  CHECK_FALSE(refusal_of_expression(std::string(3000, '!') + "x").empty());
  std::string sum = "x";
  for (int i = 0; i < 100'000; ++i) sum += "+x";
  CHECK_FALSE(refusal_of_expression(sum).empty());
}

}  // namespace foretune::testing
