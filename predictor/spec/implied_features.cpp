#include <algorithm>

#include "predictor/base/text.hpp"
#include "predictor/spec/launch_names.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_padding_features = 6;
constexpr std::size_t max_pair_features = 48;
// Every feature costs each prediction time, and a spec that has this many of its own knows better than a guess.
constexpr std::size_t enough_own_features = 8;
constexpr std::size_t max_loop_features = 24;
constexpr std::size_t max_word_features = 32;
constexpr std::string_view tile_fill = "real($size) / round_up($size, $tile)";

bool is_size(const ProblemField& field) {
  return field.kind == Kind::integer && field.values.empty() && field.min != field.max && field.is_read();
}

// Whether the parameter's values are positive integers, of which the largest is at least this.
bool is_count(const Parameter& parameter, Slot least_largest) {
  return parameter.values.size() > 1 && parameter.values.front().kind() == Kind::integer &&
         std::ranges::min(parameter.slots) >= 1 && std::ranges::max(parameter.slots) >= least_largest;
}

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
    if (!is_count(parameter, 4)) continue;
    for (const ProblemField& field : spec.fields) {
      if (!is_size(field) || field.max.integer() < std::ranges::max(parameter.slots)) continue;
      if (added++ >= max_pair_features) return;
      const Scope names = {{"$size", field.node}, {"$tile", parameter.node}};
      const std::string pair = concat(field.name, '/', parameter.name);
      spec.candidate_features.push_back({concat("$tiles ", pair), spec.compile("ceil_div($size, $tile)", names)});
      spec.candidate_features.push_back({concat("$tile_fill ", pair), spec.compile(tile_fill, names)});
    }
  }
}

// A launch does not show the loops inside a block. Most go through a size in steps of one parameter, or of the product
// of two, such as threads and vector width, and their last step is partly idle.
void add_loop_features(Spec& spec) {
  std::vector<NamedNode> steps;
  for (const Parameter& parameter : spec.parameters) {
    if (is_count(parameter, 2)) steps.push_back({parameter.name, parameter.node});
  }
  const std::size_t singles = steps.size();
  for (std::size_t i = 0; i < singles; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      steps.push_back({concat(steps[j].name, '*', steps[i].name),
                       spec.program.apply(Op::multiply, Kind::integer, steps[j].node, steps[i].node)});
    }
  }
  std::size_t added = 0;
  for (const auto& [name, step] : steps) {
    for (const ProblemField& field : spec.fields) {
      if (!is_size(field) || added++ >= max_loop_features) continue;
      spec.candidate_features.push_back({concat("$loop_fill ", field.name, '/', name),
                                         spec.compile(tile_fill, {{"$size", field.node}, {"$tile", step}})});
    }
  }
}

// As symbols, a parameter's values say nothing about each other. As numbers, 64 lies between 32 and 128.
void add_parameter_features(Spec& spec) {
  for (const Parameter& parameter : spec.parameters) {
    if (parameter.values.size() > 2 && parameter.values.front().kind() != Kind::word)
      spec.candidate_features.push_back({"$parameter " + parameter.name, parameter.node});
  }
}

// Rows that start on a sector or a cache line cost fewer transactions.
void add_alignment_features(Spec& spec) {
  for (const ProblemField& field : spec.fields) {
    if (!is_size(field)) continue;
    spec.field_features.push_back(
        {"$alignment " + field.name, spec.compile("gcd($size, 64)", {{"$size", field.node}})});
  }
}

// The buffers' elements stand for the memory traffic, and so for the work.
void add_traffic_features(Spec& spec) {
  Scope names = launch_names(main_geometry(spec), spec);
  Node elements = spec.program.constant(0.0);
  for (std::size_t i = 0; i < spec.arguments.size(); ++i) {
    const BufferArgument* buffer = spec.arguments[i].buffer();
    if (buffer != nullptr && !buffer->is_scratch() && is_launched_with(spec, i))
      elements = spec.compile("$sum + $size", {{"$sum", elements}, {"$size", buffer->size}});
  }
  names["$elements"] = elements;
  (spec.program[elements].level == 0 ? spec.field_features : spec.candidate_features)
      .push_back({"$elements", elements});
  spec.candidate_features.push_back({"$block_elements", spec.compile("$elements / ($gx * $gy * $gz)", names)});
  spec.candidate_features.push_back(
      {"$thread_elements", spec.compile("$elements / ($gx * $gy * $gz) / $threads", names)});
  spec.candidate_features.push_back({"$all_warps", spec.compile("$gx * $gy * $gz * $warps", names)});
}

void add_field_features(Spec& spec) {
  for (const ProblemField& field : spec.fields) {
    if (!field.is_read()) continue;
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
  const bool needs_guesses = spec.candidate_features.size() < enough_own_features;
  add_field_features(spec);
  if (spec.launches.empty()) {
    add_pair_features(spec);
  } else {
    add_launch_features(spec);
  }
  if (!needs_guesses) return;
  add_parameter_features(spec);
  add_alignment_features(spec);
  if (spec.launches.empty()) return;
  add_traffic_features(spec);
  add_loop_features(spec);
}

}  // namespace foretune
