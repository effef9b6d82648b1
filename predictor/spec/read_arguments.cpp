#include "predictor/base/text.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

using Role = BufferArgument::Role;
using Fill = BufferArgument::Fill;

constexpr std::size_t max_map_rank = 5;

Scalar read_scalar(const std::string& name, const Entry& type, const std::optional<Entry>& value, Spec& spec) {
  Scalar scalar{name};
  scalar.is_divisor = type.text() == "divisor";
  if (!scalar.is_divisor) {
    const auto index = index_named(element_types, lowercase(type.text()));
    if (!index) type.fail(unknown_name("type", type.text(), names_of(element_types)));
    scalar.type = static_cast<ElementType>(*index);
  }
  const Kind kind = is_floating(scalar.type) ? Kind::real : Kind::integer;
  if (value) {
    scalar.value = value->expression(kind);
    return scalar;
  }
  const auto named = spec.scope.find(name);
  if (named == spec.scope.end())
    type.fail("give a buffer a 'size', and a scalar a 'value' or the name of a field, parameter or derived value");
  const Kind found = spec.program[named->second].kind;
  if (found != kind && found != Kind::integer) type.fail(concat(quote(name), " cannot be passed as ", type.text()));
  scalar.value = found == kind ? named->second : spec.program.apply(Op::to_real, kind, named->second);
  return scalar;
}

ValueArgument read_structure(const Entry& entry, Spec& spec) {
  entry.allow_keys({"members", "variable"});
  ValueArgument structure;
  for (const Entry& member : entry["members"].members()) {
    if (member.is(Document::Type::table)) {
      member.allow_keys({"type", "value"});
      structure.members.push_back(read_scalar(member.name(), member["type"], member.find("value"), spec));
    } else {
      structure.members.push_back(read_scalar(member.name(), member, std::nullopt, spec));
    }
  }
  if (structure.members.empty()) entry.fail("a structure needs members");
  return structure;
}

Node read_buffer_type(const Entry& type, Spec& spec) {
  const std::string name = lowercase(type.text());
  if (index_named(element_types, name)) return spec.program.constant(name);
  if (is_identifier(type.text()) && !spec.scope.contains(type.text())) {
    type.fail(unknown_name("type", type.text(), names_of(element_types)));
  }
  return type.expression(Kind::word);
}

void read_fill(const Entry& entry, BufferArgument& buffer, Spec& spec) {
  const Node zero = spec.program.constant(0.0);
  const Node one = spec.program.constant(1.0);
  buffer.file = entry.text("file");
  if (const auto fill = entry.find("fill")) {
    buffer.fill = static_cast<Fill>(fill->one_of({"normal", "uniform", "constant", "iota", "prepared"}));
    if (!buffer.file.empty()) fill->fail("give either a fill or a file");
    if (buffer.fill == Fill::prepared && spec.preparer.empty()) fill->fail("the spec names no preparer");
  } else if (!buffer.file.empty()) {
    buffer.fill = Fill::file;
  } else if (entry.find("min") || entry.find("max")) {
    buffer.fill = Fill::uniform;
  } else if (entry.find("value")) {
    buffer.fill = Fill::constant;
  }
  const bool uniform = buffer.fill == Fill::uniform;
  buffer.first = entry.expression(uniform ? "min" : buffer.fill == Fill::constant ? "value" : "mean", zero);
  buffer.second = entry.expression(uniform ? "max" : "deviation", one);
}

BufferArgument read_buffer(const Entry& entry, const std::optional<Entry>& tolerance, Spec& spec) {
  entry.allow_keys({"type", "size", "role", "alignment", "fill", "file", "min", "max", "mean", "deviation", "value",
                    "tolerance", "constant", "variable"});
  BufferArgument buffer;
  if (const auto role = entry.find("role"))
    buffer.role = static_cast<Role>(role->one_of({"in", "out", "inout", "workspace", "counters"}));
  buffer.type = read_buffer_type(entry["type"], spec);
  buffer.size = entry["size"].expression(Kind::integer);
  buffer.alignment = entry.expression("alignment", spec.program.constant(workspace_alignment));
  read_fill(entry, buffer, spec);
  buffer.is_constant = entry.expression("constant", Program::no);
  buffer.tolerance = entry.expression(
      "tolerance", tolerance
                       ? tolerance->expression(Kind::real)
                       : spec.compile("$type == 'bf16' ? 2e-2 : $type == 'fp16' ? 3e-3 : $type == 'fp32' ? 1e-4 : "
                                      "$type == 'fp64' ? 1e-10 : 0.0",
                                      {{"$type", buffer.type}}));
  const bool follows_configuration = spec.program[buffer.size].level > 0 || spec.program[buffer.type].level > 0;
  if (follows_configuration && !buffer.is_scratch() && (buffer.fill != Fill::prepared || buffer.role != Role::in)) {
    entry.fail("only workspace, counters and prepared inputs may depend on parameters");
  }
  return buffer;
}

TensorMapArgument read_tensor_map(const Entry& entry, Spec& spec) {
  entry.allow_keys({"map", "when", "offset", "shape", "strides", "box", "steps", "lower", "upper", "swizzle_bytes",
                    "l2_promotion_bytes"});
  TensorMapArgument map;
  const auto buffer = index_named(spec.arguments, entry["map"].text());
  if (!buffer || spec.arguments[*buffer].buffer() == nullptr)
    entry["map"].fail("expected the name of an earlier buffer");
  map.buffer = *buffer;
  map.when = entry.expression("when", Program::yes);
  map.offset = entry.expression("offset", Program::no);
  const bool im2col = entry.find("lower") || entry.find("upper");
  map.shape = entry["shape"].expressions(im2col ? 3 : 1, max_map_rank);
  const std::size_t rank = map.shape.size();
  if (const auto strides = entry.find("strides")) {
    map.strides = strides->expressions(rank - 1, rank - 1);
  } else {
    Node stride = Program::yes;
    for (std::size_t i = 0; i + 1 < rank; ++i) {
      stride = spec.program.apply(Op::multiply, Kind::integer, stride, map.shape[i]);
      map.strides.push_back(stride);
    }
  }
  map.box = entry["box"].expressions(im2col ? 2 : rank, im2col ? 2 : rank);
  map.steps = entry.find("steps") ? entry["steps"].expressions(rank, rank) : std::vector<Node>(rank, Program::yes);
  if (im2col) {
    map.lower = entry["lower"].expressions(rank - 2, rank - 2);
    map.upper = entry["upper"].expressions(rank - 2, rank - 2);
  }
  map.swizzle_bytes = entry.expression("swizzle_bytes", Program::no);
  map.l2_promotion_bytes = entry.expression("l2_promotion_bytes", Program::no);
  return map;
}

std::string read_variable(const Entry& entry, const Spec& spec) {
  const auto variable = entry.find("variable");
  if (!variable || (variable->is(Document::Type::boolean) && !entry.flag("variable"))) return {};
  std::string name = variable->is(Document::Type::boolean) ? entry.name() : variable->text();
  if (name.empty()) variable->fail("expected a variable's name, or true for the argument's own");
  for (const Argument& earlier : spec.arguments) {
    if (earlier.variable == name) variable->fail(concat(earlier.name, " fills that variable already"));
  }
  return name;
}

// Places the buffer after the others of its role, and returns the new end.
Node append_scratch(BufferArgument& buffer, Node end, Spec& spec) {
  buffer.offset = end;
  return spec.compile(concat("$end + round_up($size * size_of($type), ", workspace_alignment, ')'),
                      {{"$end", end}, {"$size", buffer.size}, {"$type", buffer.type}});
}

}  // namespace

void read_arguments(const Entry& root, Spec& spec) {
  Node counter_bytes = Program::no;
  for (const Entry& entry : root.members("arguments")) {
    Argument argument{entry.name(), {}};
    if (!entry.is(Document::Type::table)) {
      argument.form = ValueArgument{{read_scalar(entry.name(), entry, std::nullopt, spec)}};
    } else if (entry.find("map")) {
      argument.form = read_tensor_map(entry, spec);
    } else if (entry.find("members")) {
      argument.form = read_structure(entry, spec);
    } else if (entry.find("size")) {
      BufferArgument buffer = read_buffer(entry, root.find("tolerance"), spec);
      if (buffer.role == Role::workspace) spec.workspace_bytes = append_scratch(buffer, spec.workspace_bytes, spec);
      if (buffer.role == Role::counters) counter_bytes = append_scratch(buffer, counter_bytes, spec);
      argument.form = buffer;
    } else {
      entry.allow_keys({"type", "value", "size", "variable"});
      argument.form = ValueArgument{{read_scalar(entry.name(), entry["type"], entry.find("value"), spec)}};
    }
    if (entry.is(Document::Type::table)) argument.variable = read_variable(entry, spec);
    spec.arguments.push_back(std::move(argument));
  }
}

std::size_t argument_named(const Entry& name, Spec& spec) {
  if (const auto index = index_named(spec.arguments, name.text())) return *index;
  const auto named = spec.scope.find(name.text());
  if (named == spec.scope.end()) {
    std::vector<std::string> names = names_of(spec.arguments);
    for (const auto& entry : spec.scope) names.push_back(entry.first);
    name.fail(unknown_name("argument", name.text(), names));
  }
  const Kind kind = spec.program[named->second].kind;
  if (kind == Kind::word) name.fail("a word cannot be passed to a kernel");
  spec.arguments.push_back(
      {name.text(),
       ValueArgument{{{name.text(), named->second, kind == Kind::real ? ElementType::fp32 : ElementType::int32}}}});
  return spec.arguments.size() - 1;
}

}  // namespace foretune
