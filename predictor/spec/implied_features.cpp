#include <algorithm>

#include "predictor/base/text.hpp"
#include "predictor/spec/launch_names.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_padding_features = 6;
constexpr std::size_t max_pair_features = 48;
constexpr std::size_t max_word_features = 32;
constexpr std::string_view tile_fill = "real($size) / round_up($size, $tile)";

// The geometry of the first main launch that applies.
Geometry main_geometry(Spec& spec) {
  std::optional<Geometry> result;
  for (auto launch = spec.launches.rbegin(); launch != spec.launches.rend(); ++launch) {
    if (!launch->main) continue;
    if (!result) result = launch->geometry;
    const auto choose = [&](Node own, Node& other) {
      other = spec.program.apply(Op::select, Kind::integer, launch->when, own, other);
    };
    for (std::size_t axis = 0; axis < 3; ++axis) {
      choose(launch->geometry.grid[axis], result->grid[axis]);
      choose(launch->geometry.block[axis], result->block[axis]);
      choose(launch->geometry.cluster[axis], result->cluster[axis]);
    }
    choose(launch->geometry.shared_bytes, result->shared_bytes);
    choose(launch->geometry.registers, result->registers);
    choose(launch->geometry.static_shared_bytes, result->static_shared_bytes);
  }
  return result.value();
}

// Every ceil_div(size, tile) in the grid rounds some of the work up to whole tiles.
void add_padding_features(const Geometry& geometry, Spec& spec) {
  std::vector<bool> in_grid(spec.program.size());
  for (const Node node : geometry.grid) in_grid[node] = true;
  std::size_t added = 0;
  for (auto node = static_cast<Node>(in_grid.size()); node-- > 0 && added < max_padding_features;) {
    if (!in_grid[node]) continue;
    const Instruction step = spec.program[node].instruction;
    in_grid[step.a] = in_grid[step.b] = in_grid[step.c] = true;
    if (step.op != Op::ceil_div || !spec.program[step.a].per_problem || spec.program[step.b].level == 0) continue;
    spec.candidate_features.push_back(
        {concat("$tile_fill_", added++), spec.compile(tile_fill, {{"$size", step.a}, {"$tile", step.b}})});
  }
}

void add_launch_features(Spec& spec) {
  const Geometry geometry = main_geometry(spec);
  Scope names = launch_names(geometry, spec);
  names["$workspace"] = spec.workspace_bytes;
  names["$launches"] = Program::no;
  for (const LaunchSpec& launch : spec.launches) {
    const Node count =
        spec.compile("$launches + ($when ? 1 : 0)", {{"$launches", names["$launches"]}, {"$when", launch.when}});
    names["$launches"] = count;
  }
  const auto add = [&](const char* name, std::string_view expression) {
    const Node node = spec.compile(expression, names);
    names[name] = node;
    spec.candidate_features.push_back({name, node});
  };
  for (const char* name : {"$threads", "$shared", "$registers", "$workspace", "$launches"}) add(name, name);
  add("$blocks", "$gx * $gy * $gz");
  // The driver keeps 1 KiB of shared memory for each block.
  add("$resident",
      "max(1, min(device.blocks_per_multiprocessor, device.threads_per_multiprocessor / ($warps * 32),"
      " device.shared_bytes_per_multiprocessor / ($shared + 1024),"
      " device.registers_per_multiprocessor / 4 / max($warp_registers, 1) * 4 / $warps))");
  // A cluster stays within one group of multiprocessors. As measured on an H200, the groups have 18, 18, 8, and
  // otherwise 16, and the multiprocessors left over take clusters of at most two.
  const auto places_with = [](std::string_view each) {
    return concat("$cluster <= 2 ? ", each, " * device.multiprocessors : $cluster * (18 * ", each,
                  " / $cluster * 2 + 8 * ", each, " / $cluster + 16 * ", each,
                  " / $cluster * max(device.multiprocessors / 16 - 3, 0))");
  };
  names["$places"] = spec.compile(places_with("$resident"), names);
  add("$rounds", concat("ceil_div($blocks, ", places_with("1"), ')'));
  add("$round_fill", "real($blocks) / ($rounds * device.multiprocessors)");
  add("$waves", "ceil_div($blocks, $places)");
  add("$wave_fill", "real($blocks) / ($waves * $places)");
  add("$active_warps", "min($rounds, $resident) * $warps");
  add_padding_features(geometry, spec);
}

// Nothing says which parameter tiles which size, so every plausible pair is offered.
void add_pair_features(Spec& spec) {
  std::size_t added = 0;
  for (const Parameter& parameter : spec.parameters) {
    if (parameter.values.size() < 2 || parameter.values.front().kind() != Kind::integer) continue;
    const auto [smallest, largest] = std::minmax_element(parameter.slots.begin(), parameter.slots.end());
    if (*smallest < 1 || *largest < 4) continue;
    for (const ProblemField& field : spec.fields) {
      if (field.kind != Kind::integer || !field.values.empty() || field.min == field.max || field.hidden) continue;
      if (field.max.integer() < *largest || added++ >= max_pair_features) continue;
      const Scope names = {{"$size", field.node}, {"$tile", parameter.node}};
      const std::string pair = concat(field.name, '/', parameter.name);
      spec.candidate_features.push_back({concat("$tiles ", pair), spec.compile("ceil_div($size, $tile)", names)});
      spec.candidate_features.push_back({concat("$tile_fill ", pair), spec.compile(tile_fill, names)});
    }
  }
}

void add_field_features(Spec& spec) {
  for (const ProblemField& field : spec.fields) {
    if (field.hidden) continue;
    if (field.kind != Kind::word) spec.field_features.push_back({"$field " + field.name, field.node});
    if (field.kind != Kind::word || field.values.size() > max_word_features) continue;
    for (const Value& word : field.values) {
      spec.field_features.push_back(
          {concat("$field ", field.name, '=', word.word()),
           spec.program.apply(Op::equal, Kind::integer, field.node, spec.program.constant(word))});
    }
  }
}

}  // namespace

void add_implied_features(Spec& spec) {
  add_field_features(spec);
  if (spec.launches.empty()) {
    add_pair_features(spec);
  } else {
    add_launch_features(spec);
  }
}

}  // namespace foretune
