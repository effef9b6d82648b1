#include "predictor/spec/fingerprint.hpp"

#include <algorithm>

#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

void add_argument(const Argument& argument, const Evaluator& evaluator, Hash& hash) {
  const auto add = [&](Node node) { hash.add(static_cast<std::uint64_t>(evaluator.slots()[node])); };
  if (const BufferArgument* buffer = argument.buffer()) {
    hash.add(static_cast<std::uint64_t>(buffer->role));
    add(buffer->type);
    add(buffer->size);
  } else if (const ValueArgument* value = argument.value()) {
    for (const Scalar& scalar : value->members) {
      hash.add(static_cast<std::uint64_t>(scalar.type)).add(scalar.is_divisor ? 1 : 0);
      add(scalar.value);
    }
  } else if (const TensorMapArgument* map = argument.tensor_map(); evaluator.integer(map->when) != 0) {
    add_argument(evaluator.spec().arguments[map->buffer], evaluator, hash);
    for (const auto* nodes : {&map->shape, &map->strides, &map->box, &map->steps, &map->lower, &map->upper}) {
      for (const Node node : *nodes) add(node);
    }
    for (const Node node : {map->offset, map->swizzle_bytes, map->l2_promotion_bytes}) add(node);
  }
}

// Macros and flags are summed, so that their order does not count.
std::uint64_t compiler_input(const LaunchSpec& launch, const Evaluator& evaluator, const Spec& present) {
  const Spec& spec = evaluator.spec();
  std::uint64_t sum = 0;
  const auto add = [&](std::string_view name, Node node) {
    sum += Hash().add(name).add(evaluator.value(node).text()).value();
  };
  for (const NamedNode& macro : spec.defines) {
    if (present.reads(launch.source, macro.name)) add(macro.name, macro.node);
  }
  for (const NamedNode& flag : spec.flags) sum += evaluator.integer(flag.node) != 0 ? Hash().add(flag.name).value() : 0;
  if (spec.compiler == Compiler::nvcc) sum += Hash().add("nvcc").value();
  const std::string_view function = launch.function;
  for_each_identifier(function.substr(std::min(function.find('<'), function.size())), [&](std::string_view name) {
    if (const auto node = spec.template_argument(name)) add(name, *node);
  });
  return sum;
}

Document without_indirect(const Document& field) {
  if (!field.is(Document::Type::table)) return field;
  Document rest = Document::table();
  for (const auto& [key, value] : field.members()) {
    if (key != "indirect") rest.set(key, value);
  }
  return rest;
}

// What the model sees has no bearing on what runs.
std::string without_features(const Spec& spec) {
  Document document = spec.document;
  document.set("features", {});
  Document fields = Document::table();
  if (const Document* declared = spec.document.find("problem")) {
    for (const auto& [name, field] : declared->members()) fields.set(name, without_indirect(field));
  }
  document.set("problem", std::move(fields));
  return document.encode();
}

}  // namespace

std::uint64_t fingerprint(const Evaluator& evaluator, const Spec& present) {
  const Spec& spec = evaluator.spec();
  Hash hash;
  for (const Launch& launch : evaluator.launches()) {
    const LaunchSpec& declared = spec.launches[launch.index];
    hash.add(declared.function).add(compiler_input(declared, evaluator, present));
    hash.add(launch.shared_bytes).add(evaluator.integer(declared.overlaps) != 0 ? 1 : 0);
    for (const Dim3& dims : {launch.grid, launch.block, launch.cluster}) hash.add(dims.x).add(dims.y).add(dims.z);
    for (const std::size_t index : declared.arguments) add_argument(spec.arguments[index], evaluator, hash);
  }
  for (const Argument& argument : spec.arguments) {
    if (!argument.variable.empty()) add_argument(argument, evaluator, hash.add(argument.variable));
  }
  if (spec.launches.empty()) {  // a caller launches it, with all of the arguments
    for (const Argument& argument : spec.arguments) add_argument(argument, evaluator, hash);
  }
  return hash.value();
}

SpecChange::SpecChange(const Spec& then, const Spec& now, const Device& device)
    : then_(then, device), now_(now, device), is_none_(without_features(then) == without_features(now)) {}

Problem SpecChange::set_problem(const Record& fields) {
  Problem problem = bind_problem(now_.spec(), fields);
  if (is_none_) return problem;
  now_.set_problem(problem);
  then_.set_problem(bind_problem(then_.spec(), fields));
  return problem;
}

std::string_view SpecChange::difference(const Configuration& old_form, const Configuration& new_form) {
  if (is_none_) return {};
  now_.set_configuration(new_form);
  if (now_.broken_rule() != nullptr) return "now breaks a rule";
  if (was_imported()) return {};
  then_.set_configuration(old_form);
  return fingerprint(then_, now_.spec()) == fingerprint(now_, now_.spec()) ? "" : "is compiled or launched differently";
}

}  // namespace foretune
