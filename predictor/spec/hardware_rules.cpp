#include <algorithm>

#include "predictor/base/text.hpp"
#include "predictor/spec/launch_names.hpp"
#include "predictor/spec/sections.hpp"

namespace foretune {
namespace {

using Origin = Rule::Origin;

class LaunchRules {
 public:
  LaunchRules(const LaunchSpec& launch, Spec& spec) : spec_(spec), names_(launch_names(launch.geometry, spec)) {
    names_["$when"] = launch.when;
    names_["$architecture"] = launch.min_architecture;
  }

  void name(const char* name, Node node) { names_[name] = node; }

  void require(std::string name, std::string_view condition, Origin origin = Origin::hardware) {
    const Node holds = spec_.compile(concat("$when ? (", condition, ") : 1"), names_);
    const bool known =
        std::any_of(spec_.rules.begin(), spec_.rules.end(), [&](const Rule& rule) { return rule.holds == holds; });
    if (holds != Program::yes && !known) spec_.rules.push_back({std::move(name), holds, origin});
  }

  void limit(std::string_view unit, std::string_view needed, std::string_view allowed,
             Origin origin = Origin::hardware) {
    const std::size_t before = spec_.rules.size();
    require(concat("the device's limit on ", unit), concat('(', needed, ") <= (", allowed, ')'), origin);
    if (spec_.rules.size() == before) return;
    Rule& rule = spec_.rules.back();
    rule.unit = unit;
    rule.needed = spec_.compile(needed, names_);
    rule.allowed = spec_.compile(allowed, names_);
  }

 private:
  Spec& spec_;
  Scope names_;
};

Node fits_type(const Scalar& scalar, Spec& spec) {
  const int bits = 8 * static_cast<int>(size_of(scalar.type));
  const bool is_unsigned = to_string(scalar.type).starts_with('u');
  if (is_floating(scalar.type) || bits == 64) return Program::yes;
  const std::int64_t end = std::int64_t{1} << (is_unsigned ? bits : bits - 1);
  const std::int64_t low = scalar.is_divisor ? 1 : is_unsigned ? 0 : -end;
  return spec.compile(concat("$value >= ", low, " && $value < ", end), {{"$value", scalar.value}});
}

void add_argument_rules(const Argument& argument, LaunchRules& rules, Spec& spec) {
  if (const TensorMapArgument* map = argument.tensor_map()) {
    rules.name("$used", map->when);
    rules.require("tensor maps need compute capability 9.0", "$used ? device.architecture >= 90 : 1");
  }
  if (const ValueArgument* value = argument.value()) {
    Node fits = Program::yes;
    for (const Scalar& scalar : value->members)
      fits = spec.program.apply(Op::both, Kind::integer, fits, fits_type(scalar, spec));
    rules.name("$fits", fits);
    rules.require(concat("the argument ", argument.name, " must fit its integer type"), "$fits", Origin::extreme);
  }
}

}  // namespace

void add_hardware_rules(Spec& spec) {
  for (const LaunchSpec& launch : spec.launches) {
    LaunchRules rules(launch, spec);
    if (launch.min_architecture != Program::no) {
      rules.require(concat(launch.function, " needs a newer architecture"), "device.architecture >= $architecture");
    }
    rules.require("a block needs at least one thread, at most 64 along z, and no negative shared memory",
                  "min($bx, $by, $bz) >= 1 && $bz <= 64 && $dynamic >= 0");
    rules.limit("threads in a block", "$threads", "device.threads_per_block");
    rules.limit("bytes of shared memory", "$shared", "device.shared_bytes_per_block");
    rules.limit("registers for a block", "$warp_registers * round_up($warps, 4)",
                "device.registers_per_multiprocessor");
    rules.require("a cluster has 1 to 8 blocks, and more than one needs compute capability 9.0",
                  "min($cx, $cy, $cz) >= 1 && ($cluster == 1 || $cluster <= 8 && device.architecture >= 90)");
    rules.require("a grid needs at least one block, and whole clusters",
                  "min($gx, $gy, $gz) >= 1 && ($cluster == 1 || $gx % $cx + $gy % $cy + $gz % $cz == 0)",
                  Origin::extreme);
    rules.limit("blocks along x", "$gx", "2147483647", Origin::extreme);
    rules.limit("blocks along y or z", "max($gy, $gz)", "65535", Origin::extreme);
    for (const std::size_t index : launch.arguments) add_argument_rules(spec.arguments[index], rules, spec);
  }
}

}  // namespace foretune
