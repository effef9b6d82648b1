#include "kernels/launch/planner.hpp"

#include <algorithm>

#include "kernels/launch/parameters.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

constexpr std::size_t fallback_candidates = 8;

void list_buffers(const Evaluator& evaluator, PlannedCall& call) {
  const std::vector<Argument>& arguments = evaluator.spec().arguments;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const BufferArgument* buffer = arguments[i].buffer();
    if (buffer == nullptr || !is_launched_with(evaluator.spec(), i)) continue;
    const PlannedCall::Buffer entry{i,
                                    buffer->role,
                                    buffer_bytes(arguments[i], evaluator),
                                    static_cast<std::size_t>(evaluator.integer(buffer->offset)),
                                    evaluator.element_type(buffer->type),
                                    static_cast<std::size_t>(evaluator.integer(buffer->alignment))};
    if (!buffer->is_scratch()) {
      call.passed.push_back(entry);
    } else if (entry.bytes > 0) {
      call.scratch.push_back(entry);
      (entry.role == BufferArgument::Role::workspace ? call.workspace_bytes : call.counter_bytes) =
          entry.offset + entry.bytes;
    }
  }
}

bool has_pins(const Evaluator& evaluator, const Record& pinned) {
  return std::all_of(pinned.begin(), pinned.end(), [&](const NamedValue& pin) {
    const auto named = evaluator.spec().scope.find(pin.name);
    return named != evaluator.spec().scope.end() && evaluator.value(named->second) == pin.value;
  });
}

}  // namespace

Planner::Planner(const Kernel& kernel, const Models& models, Functions& functions)
    : kernel_(kernel), functions_(functions) {
  if (!models.empty()) predictor_.emplace(closest_model(models, functions.device()), functions.device(), true);
}

PlannedCall Planner::plan(std::span<const Field> fields, const PredictOptions& options) const {
  const Spec& spec = *kernel_.spec;
  const Problem problem = bind_problem(spec, fields);
  Evaluator evaluator(spec, functions_.device());
  evaluator.set_limits(options.max_workspace_bytes, options.deterministic);
  evaluator.set_pruning(false);
  evaluator.set_problem(problem);
  evaluator.check_problem(problem);

  std::string first_failure;
  bool awaits_trial = false;
  std::optional<double> expected_share;
  const auto attempt = [&](const Record& values, Source source, bool outside_range) -> std::optional<PlannedCall> {
    const auto configuration = evaluator.bind(values, true);
    if (!configuration || evaluator.broken_rule() != nullptr || !has_pins(evaluator, options.pinned))
      return std::nullopt;
    try {
      Plan plan(kernel_, evaluator, spec.launches, functions_);
      evaluator.set_configuration(*configuration, plan.resources());
      if (evaluator.broken_rule() != nullptr) return std::nullopt;
      const Choice::Details details{kernel_.spec,
                                    *configuration,
                                    {},
                                    evaluator.launches(),
                                    evaluator.integer(spec.workspace_bytes),
                                    source,
                                    outside_range,
                                    std::exchange(expected_share, {})};
      PlannedCall call{Choice(std::make_shared<Choice::Details>(details)), std::move(plan)};
      list_buffers(evaluator, call);
      call.awaits_trial = awaits_trial;
      return call;
    } catch (const CompileError& error) {
      if (first_failure.empty()) first_failure = error.what();
      return std::nullopt;
    }
  };

  if (predictor_) {
    const Choice first = predictor_->predict(fields, options);
    awaits_trial = options.top > 1 && first.source() == Source::predicted;
    expected_share = first.expected_share();
    if (auto call = attempt(first.configuration(), first.source(), first.outside_training_range()))
      return std::move(*call);
    PredictOptions wider = options;
    wider.top = fallback_candidates;
    for (const Record& other : predictor_->predict(fields, wider).alternatives()) {
      if (auto call = attempt(other, Source::predicted, first.outside_training_range())) return std::move(*call);
    }
  }
  const auto fallback = default_configuration(evaluator, options.pinned);
  if (fallback && (!predictor_ || predictor_->model().default_is_sound)) {
    if (auto call = attempt(to_record(spec, *fallback), Source::fallback, false)) return std::move(*call);
  }
  if (!first_failure.empty()) throw CompileError(first_failure);
  throw InputError(concat("neither a predicted nor the default configuration of ", spec.name, " fits ",
                          describe(spec, problem), " on ", functions_.device().name));
}

}  // namespace foretune
