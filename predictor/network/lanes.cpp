#include "predictor/network/lanes.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace foretune {
namespace {

constexpr std::size_t for_ever = std::numeric_limits<std::size_t>::max();

float lane_value(Kind kind, Slot slot) {
  if (slot == poison) return std::numeric_limits<float>::quiet_NaN();
  return kind == Kind::real ? static_cast<float>(std::clamp(real_of(slot), -1e38, 1e38)) : static_cast<float>(slot);
}

// For each node, how many instructions of the spec's configuration code have run when the outputs last need it; 0 if
// they never do.
std::vector<std::size_t> last_uses(const Spec& spec, const std::vector<Node>& outputs) {
  std::vector<std::size_t> last(spec.program.size());
  for (const Node node : outputs) last[node] = for_ever;
  for (std::size_t count = spec.configuration_code.size(); count > 0; --count) {
    const Instruction& step = spec.configuration_code[count - 1];
    if (last[step.out] == 0) continue;
    for (const Node operand : {step.a, step.b, step.c}) last[operand] = std::max(last[operand], count);
  }
  return last;
}

}  // namespace

LaneProgram::LaneProgram(const Spec& spec, const std::vector<Node>& outputs) : launch_count_(spec.launches.size()) {
  const Program& program = spec.program;
  std::vector<std::size_t> last = last_uses(spec, outputs);
  std::vector<std::uint32_t> places(program.size());
  const auto new_register = [&] { return std::exchange(float_count_, float_count_ + lane_count); };
  for (const Parameter& parameter : spec.parameters) {
    places[parameter.node] = new_register();
    std::vector<float>& values = parameter_values_.emplace_back();
    for (const Slot slot : parameter.slots) values.push_back(lane_value(program[parameter.node].kind, slot));
  }
  for (const LaunchSpec& launch : spec.launches) {
    places[launch.geometry.registers] = new_register();
    places[launch.geometry.static_shared_bytes] = new_register();
  }
  for (Node node = 0; node < program.size(); ++node) {
    if (last[node] == 0 || program[node].level > 0) continue;
    shared_.push_back({node, program[node].kind});
    places[node] = new_register();
    last[node] = for_ever;
  }

  // Registers are used again, so that most of them stay in the nearest cache.
  std::vector<std::uint32_t> free;
  std::size_t count = 0;
  for (const Instruction& step : spec.configuration_code) {
    ++count;
    if (last[step.out] == 0) continue;
    for (const Node operand : {step.a, step.b, step.c}) {
      if (last[operand] != count) continue;
      free.push_back(places[operand]);
      last[operand] = for_ever;
    }
    if (free.empty()) free.push_back(new_register());
    places[step.out] = free.back();
    free.pop_back();
    code_.push_back({step.op, places[step.out], places[step.a], places[step.b], places[step.c]});
  }
  for (const Node node : outputs) outputs_.push_back(places[node]);
}

void LaneProgram::set_problem(const VectorCode& code, const Slot* slots, Floats& registers) const {
  thread_local std::vector<float> values;
  values.resize(shared_.size());
  std::ranges::transform(shared_, values.begin(),
                         [&](const Shared& each) { return lane_value(each.kind, slots[each.node]); });
  if (registers.size() < float_count_) registers.resize(float_count_);
  code.broadcast(values, registers.data() + (parameter_values_.size() + 2 * launch_count_) * lane_count);
}

void LaneProgram::run(const VectorCode& code, std::span<const ListedConfiguration* const> candidates,
                      Floats& registers) const {
  float* const lanes = registers.data();
  float* const resources = lanes + parameter_values_.size() * lane_count;
  // Lanes with no candidate are zero too, lest what was left in them be slow to compute with.
  std::fill(lanes, resources + 2 * launch_count_ * lane_count, 0.0F);
  for (std::size_t lane = 0; lane < candidates.size(); ++lane) {
    const std::uint16_t* value = candidates[lane]->configuration.data();
    float* out = lanes + lane;
    for (const std::vector<float>& values : parameter_values_) {
      *out = values[*value * static_cast<std::size_t>(*value != absent)];
      ++value;
      out += lane_count;
    }
    for (const Resources& used : candidates[lane]->resources) {
      resources[2 * used.launch * lane_count + lane] = static_cast<float>(used.registers);
      resources[(2 * used.launch + 1) * lane_count + lane] = static_cast<float>(used.static_shared_bytes);
    }
  }
  code.run_lanes(code_, candidates.size(), lanes);
}

}  // namespace foretune
