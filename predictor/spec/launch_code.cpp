#include "predictor/spec/launch_code.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_lists = 8;

// The evaluator holds the problem-free nodes up to `known_level`, whose conditions decide which side is needed.
std::vector<Instruction> needed_code(const Evaluator& evaluator, std::uint32_t known_level) {
  const Spec& spec = evaluator.spec();
  const auto is_known_as = [&](Node condition, bool truth) {
    const Program::Info& info = spec.program[condition];
    const Slot slot = evaluator.slots()[condition];
    return !info.per_problem && info.level <= known_level && slot != poison && (slot != 0) == truth;
  };
  std::vector<bool> is_needed(spec.program.size());
  const auto need = [&](std::initializer_list<Node> nodes) {
    for (const Node node : nodes) is_needed[node] = true;
  };
  need({spec.workspace_bytes});
  for (const Rule& rule : spec.rules) need({rule.holds});
  for (const LaunchSpec& launch : spec.launches) {
    need({launch.when});
    if (is_known_as(launch.when, false)) continue;
    const Geometry& geometry = launch.geometry;
    need({geometry.shared_bytes});
    for (std::size_t axis = 0; axis < 3; ++axis)
      need({geometry.grid[axis], geometry.block[axis], geometry.cluster[axis]});
  }
  for (auto node = static_cast<Node>(is_needed.size()); node-- > 0;) {
    if (!is_needed[node]) continue;
    const Instruction& step = spec.program[node].instruction;
    need({step.a});
    if (!has_condition(step.op) || !is_known_as(step.a, step.op == Op::either)) need({step.b});
    if (!is_known_as(step.a, true)) need({step.c});
  }
  std::vector<Instruction> code = spec.configuration_code;
  std::erase_if(code, [&](const Instruction& step) { return !is_needed[step.out]; });
  return code;
}

}  // namespace

LaunchCode::LaunchCode(Evaluator evaluator) {
  const std::vector<Parameter>& parameters = evaluator.spec().parameters;
  if (parameters.empty() || parameters.front().values.size() > max_lists) {
    lists_.push_back(needed_code(evaluator, 0));
    return;
  }
  for (std::size_t value = 0; value < parameters.front().values.size(); ++value) {
    evaluator.set_parameter(0, static_cast<std::uint16_t>(value));
    lists_.push_back(needed_code(evaluator, 1));
  }
}

}  // namespace foretune
