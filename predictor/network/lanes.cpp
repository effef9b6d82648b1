#include "predictor/network/lanes.hpp"

#include <algorithm>
#include <limits>

namespace foretune {
namespace {

constexpr Node never = std::numeric_limits<Node>::max();

float lane_value(Kind kind, Slot slot) {
  if (slot == poison) return std::numeric_limits<float>::quiet_NaN();
  return kind == Kind::real ? static_cast<float>(std::clamp(real_of(slot), -1e38, 1e38)) : static_cast<float>(slot);
}

bool is_computed(const Program::Info& info) { return info.level > 0 && info.instruction.op > Op::constant; }

// For each node, the last one that reads it; 0 if none does.
std::vector<Node> last_readers(const Program& program, const std::vector<Node>& outputs) {
  std::vector<Node> last(program.size());
  for (const Node node : outputs) last[node] = never;
  for (auto node = static_cast<Node>(program.size()); node-- > 0;) {
    if (last[node] == 0 || !is_computed(program[node])) continue;
    const Instruction& step = program[node].instruction;
    for (const Node operand : {step.a, step.b, step.c}) last[operand] = std::max(last[operand], node);
  }
  return last;
}

}  // namespace

LaneProgram::LaneProgram(const Spec& spec, const std::vector<Node>& outputs) : spec_(&spec) {
  const Program& program = spec.program;
  std::vector<Node> last = last_readers(program, outputs);
  std::vector<std::uint32_t> places(program.size());
  for (const Parameter& parameter : spec.parameters) {
    Own& own = parameters_.emplace_back(Own{places[parameter.node] = register_count_++, {}});
    for (const Slot slot : parameter.slots) own.values.push_back(lane_value(program[parameter.node].kind, slot));
  }
  for (const LaunchSpec& launch : spec.launches) {
    places[launch.geometry.registers] = register_count_++;
    places[launch.geometry.static_shared_bytes] = register_count_++;
  }
  for (Node node = 0; node < program.size(); ++node) {
    if (last[node] != 0 && program[node].level == 0)
      shared_.push_back({node, places[node] = register_count_++, program[node].kind});
  }

  // Registers are used again, so that all of them stay in the nearest cache.
  std::vector<std::uint32_t> free;
  for (Node node = 0; node < program.size(); ++node) {
    if (last[node] == 0 || !is_computed(program[node])) continue;
    const Instruction& step = program[node].instruction;
    for (const Node operand : {step.a, step.b, step.c}) {
      if (last[operand] != node) continue;
      free.push_back(places[operand]);
      last[operand] = never;
    }
    if (free.empty()) free.push_back(register_count_++);
    places[node] = free.back();
    free.pop_back();
    code_.push_back({step.op, places[node], places[step.a], places[step.b], places[step.c]});
  }
  for (const Node node : outputs) outputs_.push_back(places[node]);
}

void LaneProgram::run(const VectorCode& code, const Slot* slots, std::span<const ListedConfiguration* const> candidates,
                      Floats& registers) const {
  if (registers.size() < register_count_ * lane_count) registers.resize(register_count_ * lane_count);
  float* const lanes = registers.data();
  for (const Shared& each : shared_)
    std::fill_n(lanes + each.place * lane_count, lane_count, lane_value(each.kind, slots[each.node]));
  float* const resources = lanes + parameters_.size() * lane_count;
  std::fill_n(resources, 2 * spec_->launches.size() * lane_count, 0.0F);
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    const ListedConfiguration& candidate = *candidates[std::min(lane, candidates.size() - 1)];
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const std::uint16_t value = candidate.configuration[i];
      lanes[parameters_[i].place * lane_count + lane] = parameters_[i].values[value == absent ? 0 : value];
    }
    for (const Resources& used : candidate.resources) {
      resources[2 * used.launch * lane_count + lane] = static_cast<float>(used.registers);
      resources[(2 * used.launch + 1) * lane_count + lane] = static_cast<float>(used.static_shared_bytes);
    }
  }
  code.run_lanes(code_, lanes);
}

}  // namespace foretune
