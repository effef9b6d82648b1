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

}  // namespace

LaneProgram::LaneProgram(const Spec& spec, const Specialised& specialised, const std::vector<Node>& outputs) {
  const Program& program = spec.program;
  const std::vector<Instruction> code = specialised.code_for(outputs);
  // For each node, how many instructions have run when it is last needed; 0 if it never is.
  std::vector<std::size_t> last(program.size());
  for (std::size_t i = 0; i < code.size(); ++i) last[code[i].a] = last[code[i].b] = last[code[i].c] = i + 1;
  for (const Node node : outputs) last[specialised.stand_in(node)] = for_ever;

  std::vector<std::uint32_t> places(program.size());
  const auto new_register = [&] { return std::exchange(float_count_, float_count_ + lane_count); };
  const auto takes_register = [&](Node node, bool is_of_this_kind) {
    if (last[node] == 0 || !is_of_this_kind) return false;
    places[node] = new_register();
    last[node] = for_ever;
    return true;
  };
  for (std::size_t i = 0; i < spec.parameters.size(); ++i) {
    const Parameter& parameter = spec.parameters[i];
    if (!takes_register(parameter.node, specialised.varies(parameter.node))) continue;
    std::vector<float>& values = parameters_.emplace_back(Varied{i, {}}).values;
    for (const Slot slot : parameter.slots) values.push_back(lane_value(program[parameter.node].kind, slot));
  }
  for (std::uint32_t i = 0; i < spec.launches.size(); ++i) {
    const Geometry& geometry = spec.launches[i].geometry;
    if (takes_register(geometry.registers, true)) resources_.push_back({i, &Resources::registers});
    if (takes_register(geometry.static_shared_bytes, true)) resources_.push_back({i, &Resources::static_shared_bytes});
  }
  for (Node node = 0; node < program.size(); ++node) {
    const std::optional<Slot> value = specialised.known(node);
    if (value && takes_register(node, true)) known_.push_back(lane_value(program[node].kind, *value));
  }
  for (Node node = 0; node < program.size(); ++node) {
    if (takes_register(node, program[node].level == 0 && !specialised.known(node)))
      shared_.push_back({node, program[node].kind});
  }

  // Registers are used again, so that most of them stay in the nearest cache.
  std::vector<std::uint32_t> free;
  for (const Instruction& step : code) {
    for (const Node operand : {step.a, step.b, step.c}) {
      if (last[operand] != code_.size() + 1) continue;
      free.push_back(places[operand]);
      last[operand] = for_ever;
    }
    if (free.empty()) free.push_back(new_register());
    places[step.out] = free.back();
    free.pop_back();
    code_.push_back({step.op, places[step.out], places[step.a], places[step.b], places[step.c]});
  }
  for (const Node node : outputs) outputs_.push_back(places[specialised.stand_in(node)]);
}

void LaneProgram::set_problem(const VectorCode& code, const Slot* slots, std::size_t count, Floats& registers) const {
  thread_local std::vector<float> values;
  values.resize(known_.size() + shared_.size());
  std::ranges::transform(shared_, std::ranges::copy(known_, values.begin()).out,
                         [&](const Shared& each) { return lane_value(each.kind, slots[each.node]); });
  if (registers.size() < float_count_) registers.resize(float_count_);
  code.broadcast(values, count, registers.data() + (parameters_.size() + resources_.size()) * lane_count);
}

void LaneProgram::run(const VectorCode& code, std::span<const ListedConfiguration* const> candidates,
                      Floats& registers) const {
  float* out = registers.data();
  // Lanes with no candidate are zero too, lest what was left in them be slow to compute with.
  std::fill_n(out, (parameters_.size() + resources_.size()) * lane_count, 0.0F);
  for (const auto& [parameter, values] : parameters_) {
    for (std::size_t lane = 0; lane < candidates.size(); ++lane) {
      const std::uint16_t value = candidates[lane]->configuration[parameter];
      out[lane] = values[value * static_cast<std::size_t>(value != absent)];
    }
    out += lane_count;
  }
  for (const auto& [launch, member] : resources_) {
    for (std::size_t lane = 0; lane < candidates.size(); ++lane) {
      for (const Resources& used : candidates[lane]->resources) {
        if (used.launch == launch) out[lane] = static_cast<float>(used.*member);
      }
    }
    out += lane_count;
  }
  code.run_lanes(code_, candidates.size(), registers.data());
}

}  // namespace foretune
