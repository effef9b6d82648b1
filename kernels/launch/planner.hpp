#pragma once

#include <optional>
#include <span>
#include <vector>

#include "foretune/predictor.hpp"
#include "kernels/launch/plan.hpp"
#include "kernels/models.hpp"

namespace foretune {

/// A plan, and what a runner needs to give it its addresses.
struct PlannedCall {
  struct Buffer {
    std::size_t argument;
    BufferArgument::Role role;
    std::size_t bytes;
    /// For workspace and counters.
    std::size_t offset;
    ElementType type;
    std::size_t alignment;
  };

  Choice choice;
  Plan plan;
  /// Those that the caller passes, and those that the runner owns.
  std::vector<Buffer> passed = {};
  std::vector<Buffer> scratch = {};
  std::size_t workspace_bytes = 0;
  std::size_t counter_bytes = 0;
  /// Whether the caller asked for rivals to be timed, and they have not been.
  bool awaits_trial = false;
};

/// Turns a problem into a plan on one device. If the predicted configuration does not compile or fit, it takes the
/// next, and at last the spec's default.
class Planner {
 public:
  /// The kernel and the functions must outlive the planner and its plans.
  Planner(const Kernel& kernel, const Models& models, Functions& functions);

  PlannedCall plan(std::span<const Field> fields, const PredictOptions& options) const;
  const std::optional<Predictor>& predictor() const { return predictor_; }

 private:
  const Kernel& kernel_;
  Functions& functions_;
  std::optional<Predictor> predictor_;
};

}  // namespace foretune
