#include <algorithm>
#include <numeric>

#include "predictor/base/text.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

// Flags that change code generation only. One that names a file or a program has no business in a spec.
constexpr std::array<std::string_view, 13> allowed_flags = {"--use_fast_math",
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
                                                            "--diag-suppress=",
                                                            "-DNDEBUG"};

bool only_letters_digits_and(std::string_view text, std::string_view others) {
  return std::all_of(text.begin(), text.end(), [&](char c) {
    return (c >= '0' && c <= '9') || is_identifier({&c, 1}) || others.find(c) != std::string_view::npos;
  });
}

std::string read_flag(const Entry& entry) {
  std::string flag = entry.text();
  for (const std::string_view allowed : allowed_flags) {
    if (allowed.ends_with('=') ? flag.starts_with(allowed) && only_letters_digits_and(flag.substr(allowed.size()), "+,")
                               : flag == allowed) {
      return flag;
    }
  }
  entry.fail(unknown_name("compiler flag", flag, std::vector<std::string>(allowed_flags.begin(), allowed_flags.end())));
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
  if (launch.function.empty() || !only_letters_digits_and(launch.function, ":<>, -")) {
    entry.fail(concat(quote(launch.function), " is not the name of a function"));
  }
  launch.when = entry.expression("when", Program::yes);
  launch.main = entry.flag("main");
  launch.overlaps = entry.expression("overlaps", Program::no);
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
    launch.arguments.resize(root.members("arguments").size());
    std::iota(launch.arguments.begin(), launch.arguments.end(), std::size_t{0});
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
  for (const Entry& define : root.members("defines")) {
    if (!is_identifier(define.name())) define.fail("a macro's name must be a C identifier");
    if (index_named(spec.parameters, define.name())) define.fail("a parameter has the same name");
    spec.defines.push_back({define.name(), define.expression()});
  }
  for (const Entry& flag : root.find("flags") ? root["flags"].items() : std::vector<Entry>{}) {
    if (flag.is(Document::Type::table)) {
      flag.allow_keys({"flag", "when"});
      spec.flags.push_back({read_flag(flag["flag"]), flag.expression("when", Program::yes)});
    } else {
      spec.flags.push_back({read_flag(flag), Program::yes});
    }
  }
  check_macros(root, spec);
}

}  // namespace foretune
