#include <algorithm>

#include "predictor/base/text.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

// Flags that change code generation only. One that names a file or a program has no business in a spec.
constexpr std::array<std::string_view, 12> allowed_flags = {"--use_fast_math",
                                                            "--fmad=",
                                                            "--ftz=",
                                                            "--prec-div=",
                                                            "--prec-sqrt=",
                                                            "--maxrregcount=",
                                                            "--extra-device-vectorization",
                                                            "--restrict",
                                                            "--generate-line-info",
                                                            "--std=",
                                                            "--device-int128",
                                                            "--diag-suppress="};
// What these ask for is always done.
constexpr std::array<std::string_view, 5> needless_flags = {"-O2", "-O3", "--expt-relaxed-constexpr",
                                                            "--extended-lambda", "--expt-extended-lambda"};
// Enough for a number, a type or a constant expression, and not for a statement.
constexpr std::string_view expression_characters = ":<>,.+-*/&(){} ";

bool only_letters_digits_and(std::string_view text, std::string_view others) {
  return std::all_of(text.begin(), text.end(), [&](char c) {
    return (c >= '0' && c <= '9') || is_identifier({&c, 1}) || others.find(c) != std::string_view::npos;
  });
}

bool is_expression(std::string_view text) {
  return only_letters_digits_and(text, expression_characters) && text.find("/*") == std::string_view::npos &&
         text.find("//") == std::string_view::npos;
}

void read_macro_flag(const Entry& entry, Node when, Spec& spec) {
  const std::string flag = concat("-D", trim(entry.text().substr(2)));
  const std::size_t equals = std::min(flag.find('='), flag.size());
  const std::string name = flag.substr(2, equals - 2);
  if (!is_identifier(name) || !is_expression(flag.substr(std::min(equals + 1, flag.size()))))
    entry.fail(concat("expected -DNAME or -DNAME=VALUE, where the value has only letters, digits and _",
                      expression_characters));
  if (index_named(spec.parameters, name) || index_named(spec.defines, name))
    entry.fail(concat("a parameter or an entry of [defines] is named ", name, " too"));
  spec.flags.push_back({flag, when});
}

void read_flag(const Entry& entry, Node when, Spec& spec) {
  std::string flag = entry.text();
  if (flag.starts_with("-D")) return read_macro_flag(entry, when, spec);
  if (flag.starts_with("-I") && when != Program::yes) entry.fail("an include folder cannot have a condition");
  if (flag.starts_with("-I")) return spec.include.push_back(std::string(trim(flag.substr(2))));
  if (std::ranges::count(needless_flags, flag) > 0) return;
  if (flag == "-lineinfo") flag = "--generate-line-info";
  if (flag.starts_with('-') && !flag.starts_with("--")) flag.insert(0, "-");  // as nvcc also spells them
  for (const std::string_view allowed : allowed_flags) {
    if (allowed.ends_with('=') ? flag.starts_with(allowed) && only_letters_digits_and(flag.substr(allowed.size()), "+,")
                               : flag == allowed) {
      return spec.flags.push_back({flag, when});
    }
  }
  entry.fail(unknown_name("compiler flag", entry.text(),
                          std::vector<std::string>(allowed_flags.begin(), allowed_flags.end())));
}

void read_dimensions(const std::optional<Entry>& entry, std::array<Node, 3>& dimensions) {
  if (!entry) return;
  const std::vector<Node> nodes = entry->expressions(1, dimensions.size());
  std::copy(nodes.begin(), nodes.end(), dimensions.begin());
}

LaunchSpec read_launch(const Entry& entry, const Entry& root, Spec& spec) {
  entry.allow_keys({"source", "function", "when", "main", "overlaps", "grid", "block", "cluster", "shared_bytes",
                    "arguments", "architecture"});
  LaunchSpec launch;
  launch.source = entry.find("source") ? entry.text("source") : root["source"].text();
  launch.function = entry.find("function") ? entry.text("function") : spec.name;
  if (launch.function.empty() || !is_expression(launch.function) ||
      !only_letters_digits_and(launch.function.substr(0, launch.function.find('<')), ": ")) {
    entry.fail(concat(quote(launch.function), " is not the name of a function"));
  }
  launch.when = entry.expression("when", Program::yes);
  launch.main = entry.flag("main");
  launch.overlaps = entry.expression("overlaps", Program::no);
  const auto is_variable = [](const Argument& argument) { return !argument.variable.empty(); };
  if (launch.overlaps != Program::no && std::ranges::any_of(spec.arguments, is_variable))
    entry["overlaps"].fail("variables are filled between launches, so those cannot overlap");
  launch.min_architecture = entry.expression("architecture", Program::no);
  read_dimensions(entry["grid"], launch.geometry.grid);
  read_dimensions(entry["block"], launch.geometry.block);
  read_dimensions(entry.find("cluster"), launch.geometry.cluster);
  launch.geometry.shared_bytes = entry.expression("shared_bytes", Program::no);
  launch.geometry.registers = spec.program.input(Kind::integer, spec.resource_level(), false);
  launch.geometry.static_shared_bytes = spec.program.input(Kind::integer, spec.resource_level(), false);
  if (const auto names = entry.find("arguments")) {
    for (const Entry& name : names->items()) launch.arguments.push_back(argument_named(name, spec));
  } else {
    const std::size_t declared = root.members("arguments").size();
    for (std::size_t i = 0; i < declared; ++i) {
      if (spec.arguments[i].variable.empty()) launch.arguments.push_back(i);
    }
  }
  return launch;
}

std::vector<LaunchSpec> read_launch_list(const Entry& list, const Entry& root, Spec& spec) {
  const std::vector<Entry> entries = list.items();
  if (entries.empty() || entries.size() > max_launches) list.fail(concat("expected 1 to ", max_launches, " launches"));
  std::vector<LaunchSpec> launches;
  launches.reserve(entries.size());
  for (const Entry& entry : entries) launches.push_back(read_launch(entry, root, spec));
  if (std::none_of(launches.begin(), launches.end(), [](const LaunchSpec& launch) { return launch.main; })) {
    for (LaunchSpec& launch : launches) launch.main = true;
  }
  return launches;
}

// Names and words reach the source as macros, so they must not be able to carry code of their own.
void check_macros(const Entry& root, const Spec& spec) {
  for (const Entry& entry : root["parameters"].members()) {
    if (!is_identifier(entry.name())) entry.fail("a parameter's name must be a C identifier");
  }
  for (const std::string& word : spec.program.words()) {
    if (word.empty() || !only_letters_digits_and(word, ":.+- ")) {
      root.fail(concat("the word ", quote(word), " may hold only letters, digits, spaces and _ : . + -"));
    }
  }
}

}  // namespace

void read_launches(const Entry& root, Spec& spec) {
  const auto launches = root.find("launch");
  if (!launches) {
    if (root.find("source")) root.fail("a spec with a source needs a [launch] table");
    return;
  }
  spec.launches = read_launch_list(*launches, root, spec);
  if (const auto setup = root.find("setup")) spec.setup = read_launch_list(*setup, root, spec);
  if (const auto reference = root.find("reference")) {
    if (!reference->is(Document::Type::text)) {
      spec.reference = read_launch_list(*reference, root, spec);
    } else if (reference->text() != "default") {
      spec.host_reference = reference->text();
    }
  }
  if (const auto compiler = root.find("compiler"))
    spec.compiler = static_cast<Compiler>(compiler->one_of({"nvrtc", "nvcc"}));
  for (const Entry& folder : root.find("include") ? root["include"].items() : std::vector<Entry>{})
    spec.include.push_back(folder.text());
  for (const Entry& define : root.members("defines")) {
    if (!is_identifier(define.name())) define.fail("a macro's name must be a C identifier");
    if (index_named(spec.parameters, define.name())) define.fail("a parameter has the same name");
    spec.defines.push_back({define.name(), define.expression()});
  }
  for (const Entry& flag : root.find("flags") ? root["flags"].items() : std::vector<Entry>{}) {
    if (flag.is(Document::Type::table)) {
      flag.allow_keys({"flag", "when"});
      read_flag(flag["flag"], flag.expression("when", Program::yes), spec);
    } else {
      read_flag(flag, Program::yes, spec);
    }
  }
  check_macros(root, spec);
}

}  // namespace foretune
