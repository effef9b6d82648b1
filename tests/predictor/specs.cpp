#include "predictor/space/enumerate.hpp"
#include "predictor/toml/read_spec.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

std::shared_ptr<const Spec> toy_with(const std::string& from, const std::string& to) {
  return parse_spec(replaced(contents_of(toy_spec_file()), from, to), "row_sum.toml");
}

std::vector<Configuration> valid_for(const Spec& spec, const Record& problem, const std::string& device = "h100") {
  Evaluator evaluator(spec, Device::named(device));
  evaluator.set_problem(bind_problem(spec, problem));
  return valid_configurations(evaluator);
}

// Nine parameters of ten values each.
std::string billion_combinations(const std::string& rules) {
  std::string text = "name = 'wide'\n[parameters]\n";
  for (int i = 0; i < 9; ++i) text += concat('P', i, " = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n");
  return text + "[rules]\n" + rules;
}

}  // namespace

TEST_CASE("a spec's rules decide which configurations are valid") {
  CHECK(valid_for(*toy_spec(), {{"rows", 64}, {"cols", 128}}).size() == 72);
  CHECK(valid_for(*toy_spec(), {{"rows", 64}, {"cols", 126}}).size() == 48);
  CHECK(valid_for(*toy_spec(), {{"rows", 64}, {"cols", 127}}).size() == 24);
}

TEST_CASE("hardware limits apply with no rule written") {
  const Record problem = {{"rows", 64}, {"cols", 127}};
  CHECK(valid_for(*toy_with("block = [\"THREADS\"]", "block = [\"THREADS\", 2]"), problem).size() == 20);
  const auto hungry = toy_with("ROWS_PER_BLOCK * THREADS / 8", "ROWS_PER_BLOCK * 28_000");
  CHECK(valid_for(*hungry, problem, "h100").size() == 24);
  CHECK(valid_for(*hungry, problem, "a100").size() == 18);
  CHECK(valid_for(*hungry, problem, "l4").size() == 12);
  const auto clustered = toy_with("[launch]", "[launch]\ncluster = ['ROWS_PER_BLOCK']");
  CHECK(valid_for(*clustered, problem, "h100").size() == 24);
  CHECK(valid_for(*clustered, problem, "a100").size() == 6);
}

TEST_CASE("a size that does not fit its 32-bit argument has no configuration") {
  CHECK(valid_for(*toy_spec(), {{"rows", 1}, {"cols", (std::int64_t{1} << 31) - 1}}).size() == 24);
  CHECK(valid_for(*toy_spec(), {{"rows", 1}, {"cols", std::int64_t{1} << 31}}).empty());
}

TEST_CASE("a parameter that does not apply is not varied") {
  const auto spec = toy_with("VECTOR = [1, 2, 4]", "VECTOR = { values = [1, 2, 4], when = 'THREADS == 32' }");
  const auto valid = valid_for(*spec, {{"rows", 64}, {"cols", 128}});
  CHECK(valid.size() == 4 * 3 + 5 * 4);
  CHECK(describe(*spec, valid.back()) == "THREADS=1024 ROWS_PER_BLOCK=8");
}

TEST_CASE("a bad spec is refused with the line and the cause") {
  const std::vector<std::array<std::string, 4>> cases = {
      {"[parameters]", "[paramters]", "row_sum.toml:", "parameters"},
      {"shared_bytes", "shared_byte", "row_sum.toml:", "shared_bytes"},
      {"cols % VECTOR", "col % VECTOR", "row_sum.toml:19", "cols"},
      {"min = 8,", "min = 9000,", "row_sum.toml:6", "larger than max"},
      {"[1, 2, 4]", "[1, 2, 2]", "row_sum.toml:11", "twice"},
      {"[1, 2, 4]", "[]", "row_sum.toml:11", "values"},
      {"THREADS = 128", "THREADS = 100", "row_sum.toml:14", "not one of"},
      {"\"fp32\"", "\"fp33\"", "row_sum.toml:22", "fp32"},
      {"name = \"row_sum\"", "name = \"row_sum", "row_sum.toml:1", ""}};
  for (const auto& each : cases) {
    INFO(each[1]);
    CHECK_THAT(refusal([&] { toy_with(each[0], each[1]); }), contains(each[2]) && contains(each[3]));
  }
}

TEST_CASE("a spec's text cannot reach the compiler as flags or code") {
  CHECK_THAT(refusal([] { toy_with("[problem]", "flags = ['--include-path=/etc']\n[problem]"); }), contains("flag"));
  CHECK_THAT(refusal([] { toy_with("[problem]", "flags = ['--fmad=true -G']\n[problem]"); }), contains("flag"));
  CHECK_THAT(refusal([] { toy_with("[default]", "MODE = [\"a\\n#include <x>\"]\n[default]"); }), contains("word"));
  CHECK_THAT(refusal([] { toy_with("[launch]", "[launch]\nfunction = 'f(); int x'"); }), contains("function"));
}

TEST_CASE("a rule that overflows or divides by zero is named") {
  const auto spec = toy_with("[rules]", "[rules]\n'my rule' = 'rows * cols * THREADS / (cols - 9) > 0'");
  CHECK_THAT(refusal([&] {
               valid_for(*spec, {{"rows", 4}, {"cols", 9}});
             }),
             contains("my rule") && contains("division by zero"));
  CHECK_THAT(refusal([&] {
               valid_for(*spec, {{"rows", 2'000'000'000}, {"cols", 2'000'000'000}});
             }),
             contains("my rule") && contains("overflow"));
}

TEST_CASE("a huge space with few valid configurations is never listed") {
  std::string chain;
  for (int i = 1; i < 9; ++i) chain += concat('r', i, " = 'P", i, " == P", i - 1, "'\n");
  const auto spec = parse_spec(billion_combinations(chain), "wide.toml");
  CHECK(valid_for(*spec, {}).size() == 10);
  CHECK(Predictor(untrained_model(spec, false), {}).predict(Record{}, {.top = 50}).alternatives().size() == 9);
}

TEST_CASE("a huge space that rules do not prune early is refused with advice") {
  const auto late =
      parse_spec(billion_combinations("all = 'P0 + P1 + P2 + P3 + P4 + P5 + P6 + P7 + P8 == 81'"), "wide.toml");
  CHECK_THAT(refusal([&] { valid_for(*late, {}); }), contains("split rules"));
  CHECK_THAT(refusal([&] { valid_for(*parse_spec(billion_combinations(""), "wide.toml"), {}); }), contains("too many"));
}

TEST_CASE("a spec past its limits is refused") {
  CHECK_THAT(refusal([] {
               parse_spec("x = '''a'b'''\n" + join(std::vector<std::string>(200'000, "','"), ".") + " = 1", "k.toml");
             }),
             contains("k.toml:2: nested"));
  std::string many = "name = 'many'\n[parameters]\n";
  for (std::size_t i = 0; i <= max_parameters; ++i) many += concat('P', i, " = [1]\n");
  CHECK_THAT(refusal([&] { parse_spec(many, "many.toml"); }), contains("64 parameters"));
  CHECK_FALSE(
      refusal([] { parse_spec("a = " + std::string(5000, '[') + std::string(5000, ']'), "deep.toml"); }).empty());
  CHECK_FALSE(
      refusal([] { parse_spec(contents_of(toy_spec_file()) + std::string(max_spec_bytes, ' '), "big.toml"); }).empty());
}

}  // namespace foretune::testing
