#include "predictor/staleness.hpp"

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/launch_digest.hpp"

namespace foretune {
namespace {

// Why `now` would not launch this as `then` does; empty if it would, or if it was never valid.
std::string difference(Evaluator& then, Evaluator& now, const Configuration& configuration) {
  then.set_configuration(configuration);
  if (then.broken_rule() != nullptr) return {};
  if (!now.bind(to_record(then.spec(), configuration))) return "is no longer a configuration";
  if (const Rule* rule = now.broken_rule()) return "now " + now.explain(*rule);
  return launch_digest(then) == launch_digest(now) ? "" : "is launched differently";
}

}  // namespace

std::optional<std::string> why_stale(const Model& model, const Spec& spec) {
  if (model.spec->document.encode() == spec.document.encode()) return std::nullopt;
  if (model.spec->launches.empty() != spec.launches.empty()) return "only one of them describes launches";
  Evaluator then(*model.spec, model.devices.front());
  Evaluator now(spec, model.devices.front());
  for (const Problem& problem : model.examples) {
    then.set_problem(problem);
    try {
      now.set_problem(bind_problem(spec, to_record(*model.spec, problem)));
    } catch (const InputError& error) {
      return error.what();
    }
    for (const Configuration& configuration : model.configurations) {
      const std::string reason = difference(then, now, configuration);
      if (!reason.empty())
        return concat("for ", describe(*model.spec, problem), ", ", describe(*model.spec, configuration), " ", reason);
    }
  }
  return std::nullopt;
}

}  // namespace foretune
