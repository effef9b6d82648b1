// Whether what was measured or learnt with one spec still holds for another. Models, tables and the collector all
// ask here.
#pragma once

#include <cstdint>
#include <string_view>

#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// A hash of all that a spec decides about running one configuration on one problem: the functions with their template
/// arguments, macros and flags, the geometry, and the arguments. It does not depend on how the spec is written.
/// `Spec::reads` of `present` says which macros matter.
std::uint64_t fingerprint(const Evaluator& evaluator, const Spec& present);

/// The edits between two specs of one kernel. Both must outlive this.
class SpecChange {
 public:
  SpecChange(const Spec& then, const Spec& now, const Device& device);

  /// Whether nothing was edited but features, which no measurement depends on.
  bool is_none() const { return is_none_; }
  /// Whether the earlier spec is an imported table's, which says nothing of how its kernel ran.
  bool was_imported() const { return then_.spec().arguments.empty() && then_.spec().launches.empty(); }

  /// The problem as the new spec has it. Throws InputError if it has none such.
  Problem set_problem(const Record& fields);
  /// Why the new spec does not run the configuration on that problem as the old one did; empty if it does.
  /// Each spec has its own form of the configuration.
  std::string_view difference(const Configuration& old_form, const Configuration& new_form);

  Evaluator& then() { return then_; }
  Evaluator& now() { return now_; }

 private:
  Evaluator then_;
  Evaluator now_;
  bool is_none_;
};

}  // namespace foretune
