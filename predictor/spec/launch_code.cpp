#include "predictor/spec/launch_code.hpp"

#include <set>

namespace foretune {
namespace {

// What `Evaluator::launches` and the workspace's size read.
std::set<Node> launch_nodes(const Spec& spec, const Specialised& specialised) {
  std::set<Node> nodes = {spec.workspace_bytes};
  for (const LaunchSpec& launch : spec.launches) {
    nodes.insert(launch.when);
    if (specialised.known(launch.when) == 0) continue;
    const Geometry& geometry = launch.geometry;
    nodes.insert(geometry.shared_bytes);
    for (const auto& axes : {geometry.grid, geometry.block, geometry.cluster}) nodes.insert(axes.begin(), axes.end());
  }
  return nodes;
}

}  // namespace

LaunchCode::Schedule::Schedule(const Spec& spec, const Specialised& specialised) {
  const std::set<Node> results = launch_nodes(spec, specialised);
  std::vector<Node> outputs(results.begin(), results.end());
  for (const Rule& rule : spec.rules) {
    if (spec.program[rule.holds].level == 0 || specialised.known(rule.holds).value_or(0) != 0) continue;
    rules.emplace_back(&rule, specialised.stand_in(rule.holds));
    outputs.push_back(rules.back().second);
  }
  code = specialised.code_for(outputs);
  for (const Node node : results) {
    const Node stand_in = specialised.stand_in(node);
    if (stand_in != node && !specialised.known(node)) code.push_back({Op::select, node, Program::yes, stand_in});
  }
  std::set<Node> read(outputs.begin(), outputs.end());
  for (const Instruction& step : code) read.insert({step.a, step.b, step.c});
  for (const Node node : read) {
    if (const auto value = specialised.known(node); value && spec.program[node].level > 0)
      known.emplace_back(node, *value);
  }
}

LaunchCode::LaunchCode(const Spec& spec) {
  for (const Specialised& specialised : Specialised::all_of(spec)) schedules_.emplace_back(spec, specialised);
}

bool LaunchCode::check(Evaluator& evaluator, const Configuration& configuration,
                       std::span<const Resources> resources) const {
  const Schedule& schedule = schedules_[Specialised::index_of(configuration, schedules_.size())];
  Slot* const slots = evaluator.slots();
  for (const auto& [node, value] : schedule.known) slots[node] = value;
  evaluator.set_configuration(configuration, resources, schedule.code);
  for (const auto& [rule, holds] : schedule.rules) {
    if ((slots[holds] != 0 && slots[holds] != poison) || !evaluator.counts(*rule)) continue;
    if (slots[holds] == 0) return false;
    // Only the whole spec can tell whether another rule guards this one, or else name the cause.
    evaluator.set_configuration(configuration, resources);
    return evaluator.broken_rule() == nullptr;
  }
  return true;
}

}  // namespace foretune
