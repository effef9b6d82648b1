#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "foretune/choice.hpp"
#include "foretune/device.hpp"
#include "predictor/spec/problem.hpp"

namespace foretune {

/// What a launch's binary takes from the multiprocessor.
struct Resources {
  std::uint32_t launch = 0;
  std::uint32_t registers = 0;
  std::uint32_t static_shared_bytes = 0;
  friend bool operator==(const Resources&, const Resources&) = default;
};

/// The values of a spec's expressions for one device, one problem and one configuration. The spec must outlive it.
class Evaluator {
 public:
  Evaluator(const Spec& spec, const Device& device);

  const Spec& spec() const { return *spec_; }

  /// A configuration must be set again afterwards.
  void set_problem(const Problem& problem);
  /// Takes effect with the next `set_problem`.
  void set_limits(std::int64_t max_workspace_bytes, bool deterministic);
  /// Whether the spec's pruning rules count. They do at first.
  void set_pruning(bool prunes) { prunes_ = prunes; }
  bool counts(const Rule& rule) const { return prunes_ || rule.origin != Rule::Origin::pruning; }
  void set_configuration(const Configuration& configuration, std::span<const Resources> resources = {});
  /// Runs only `code`, which is a part of the spec's. What else depends on the configuration is left stale.
  void set_configuration(const Configuration& configuration, std::span<const Resources> resources,
                         std::span<const Instruction> code);
  /// Sets one parameter, after those before it. Setting the last one completes the configuration, with no resources.
  void set_parameter(std::size_t index, std::uint16_t value);
  /// Whether a parameter applies, given those before it.
  bool applies(std::size_t index) const;

  /// The configuration with exactly these values; nothing if the spec has none such. With `fill_in`, a parameter
  /// that is not named takes its first value, and one that does not apply is ignored.
  std::optional<Configuration> bind(const Record& values, bool fill_in = false);

  /// Throws InputError, naming the rule, if it overflows or divides by zero.
  bool holds(const Rule& rule) const;
  /// The first rule that is broken, among those decided at `level` or among all.
  const Rule* broken_rule(std::size_t level) const;
  const Rule* broken_rule() const;
  /// "needs 140,000 bytes of shared memory; the device allows 101,376", or the like.
  std::string explain(const Rule& rule) const;
  /// Throws InputError if the problem breaks a rule whatever the configuration.
  void check_problem(const Problem& problem) const;

  /// Each throws InputError if the value overflows or divides by zero.
  std::int64_t integer(Node node) const { return checked(node); }
  double real(Node node) const;
  Value value(Node node) const { return spec_->program.decode(node, checked(node)); }
  ElementType element_type(Node node) const;

  /// The launches that apply, out of the spec's launches or its reference's.
  std::vector<Launch> launches(const std::vector<LaunchSpec>& all) const;
  std::vector<Launch> launches() const { return launches(spec_->launches); }

  Slot* slots() { return slots_.data(); }
  const Slot* slots() const { return slots_.data(); }

 private:
  void set_value(std::size_t index, std::uint16_t value);
  void set_resources(std::span<const Resources> resources);
  Slot checked(Node node) const;

  const Spec* spec_;
  std::vector<Slot> slots_;
  bool prunes_ = true;
};

/// The first of `launches` that the spec marks as main; null if there is none.
const Launch* main_launch(const Spec& spec, const std::vector<Launch>& launches);

}  // namespace foretune
