#include "predictor/spec/spec.hpp"

#include <limits>

#include "predictor/base/text.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_name_length = 200;

void read_rules(const Entry& root, Spec& spec) {
  for (const ProblemField& field : spec.fields) {
    if (field.multiple_of == 1) continue;
    spec.rules.push_back({concat(field.name, " must be a multiple of ", field.multiple_of),
                          spec.compile(concat("$field % ", field.multiple_of, " == 0"), {{"$field", field.node}})});
  }
  for (const Entry& rule : root.members("rules")) spec.rules.push_back({rule.name(), rule.expression(Kind::integer)});
  for (const Entry& rule : root.members("pruning"))
    spec.rules.push_back({rule.name(), rule.expression(Kind::integer), Rule::Origin::pruning});
}

void add_caller_rules(const Entry& root, Spec& spec) {
  spec.max_workspace_bytes = spec.program.input(Kind::integer, 0, true);
  spec.needs_determinism = spec.program.input(Kind::integer, 0, true);
  spec.rules.push_back(
      {"the caller's workspace limit",
       spec.program.apply(Op::less_equal, Kind::integer, spec.workspace_bytes, spec.max_workspace_bytes),
       Rule::Origin::caller, "bytes of workspace", spec.workspace_bytes, spec.max_workspace_bytes});
  spec.rules.push_back({"the caller asked for deterministic results",
                        spec.compile("!$asked || $holds", {{"$asked", spec.needs_determinism},
                                                           {"$holds", root.expression("deterministic", Program::yes)}}),
                        Rule::Origin::caller});
}

void read_features(const Entry& root, Spec& spec) {
  for (const Entry& feature : root.members("features")) {
    const Node node = feature.expression();
    if (spec.program[node].kind == Kind::word) feature.fail("a feature must be a number");
    (spec.program[node].level == 0 ? spec.problem_features : spec.candidate_features).push_back({feature.name(), node});
  }
}

void read_floor(const Entry& root, Spec& spec) {
  const auto floor = root.find("floor");
  if (!floor) return;
  floor->allow_keys({"bytes", "operations", "tensor_cores"});
  const Node zero = spec.program.constant(0.0);
  spec.floor_bytes = floor->expression("bytes", zero);
  spec.floor_operations = floor->expression("operations", zero);
  spec.floor_on_tensor_cores = floor->expression("tensor_cores", Program::no);
}

void schedule(Spec& spec) {
  spec.code.resize(spec.resource_level() + 1);
  spec.rules_at_level.resize(spec.code.size());
  for (Node node = 0; node < spec.program.size(); ++node) {
    const Program::Info& info = spec.program[node];
    spec.initial_slots.push_back(info.constant);
    if (info.instruction.op > Op::constant) spec.code[info.level].push_back(info.instruction);
  }
  for (const auto& level : std::span(spec.code).subspan(1))
    spec.configuration_code.insert(spec.configuration_code.end(), level.begin(), level.end());
  spec.configuration_code = grouped(spec.configuration_code);
  for (auto& level : spec.code) level = grouped(level);
  spec.initial_slots[spec.max_workspace_bytes] = std::numeric_limits<Slot>::max();
  for (std::size_t i = 0; i < spec.rules.size(); ++i)
    spec.rules_at_level[spec.program[spec.rules[i].holds].level].push_back(i);
}

}  // namespace

bool is_launched_with(const Spec& spec, std::size_t buffer) {
  if (!spec.arguments[buffer].variable.empty()) return true;
  for (const LaunchSpec& launch : spec.launches) {
    for (const std::size_t index : launch.arguments) {
      const TensorMapArgument* map = spec.arguments[index].tensor_map();
      if ((map != nullptr ? map->buffer : index) == buffer) return true;
    }
  }
  return false;
}

std::optional<Node> Spec::template_argument(std::string_view identifier) const {
  if (const auto define = index_named(defines, identifier)) return defines[*define].node;
  const auto named = scope.find(identifier);
  return named == scope.end() ? std::nullopt : std::optional(named->second);
}

Node Spec::compile(std::string_view expression, const Scope& extra) {
  scope.insert(extra.begin(), extra.end());
  const Node result = parse_expression(expression, scope, program);
  for (const auto& entry : extra) scope.erase(entry.first);
  return result;
}

std::shared_ptr<const Spec> Spec::from_document(Document document, std::string origin) {
  auto spec = std::make_shared<Spec>();
  spec->document = std::move(document);
  spec->origin = std::move(origin);
  const Entry root(spec->document, *spec);
  root.allow_keys({"name",     "description", "source",  "problem", "parameters",    "derived",         "default",
                   "rules",    "features",    "defines", "flags",   "arguments",     "launch",          "reference",
                   "preparer", "sampler",     "library", "floor",   "deterministic", "split_by_device", "tolerance",
                   "pruning",  "describer",   "operand", "setup",   "compiler",      "include"});
  spec->name = root["name"].text();
  if (spec->name.empty() || spec->name.size() > max_name_length) {
    root["name"].fail(concat("a name has 1 to ", max_name_length, " characters"));
  }
  spec->description = root.text("description");
  spec->preparer = root.text("preparer");
  spec->sampler = root.text("sampler");
  spec->describer = root.text("describer");
  spec->operand = root.text("operand");
  spec->library = root.text("library");
  spec->split_by_device = root.flag("split_by_device");
  // These come first, so that a type's word number is its ElementType.
  for (const ElementTypeInfo& type : element_types) spec->program.intern(std::string(type.name));

  read_declarations(root, *spec);
  read_rules(root, *spec);
  read_arguments(root, *spec);
  read_launches(root, *spec);
  add_hardware_rules(*spec);
  add_caller_rules(root, *spec);
  read_features(root, *spec);
  add_implied_features(*spec);
  read_floor(root, *spec);
  schedule(*spec);
  return spec;
}

}  // namespace foretune
