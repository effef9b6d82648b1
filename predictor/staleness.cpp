#include "predictor/staleness.hpp"

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/fingerprint.hpp"

namespace foretune {
namespace {

// Empty if the configuration runs as it did, or was never valid for the problem.
std::string why_changed(SpecChange& change, const Configuration& configuration) {
  change.then().set_configuration(configuration);
  if (change.then().broken_rule() != nullptr) return {};
  const auto new_form = change.now().bind(to_record(change.then().spec(), configuration));
  if (!new_form) return "is no longer a configuration";
  if (const Rule* rule = change.now().broken_rule()) return "now " + change.now().explain(*rule);
  return std::string(change.difference(configuration, *new_form));
}

}  // namespace

std::optional<std::string> why_stale(const Model& model, const Spec& spec) {
  SpecChange change(*model.spec, spec, model.devices.front());
  if (change.is_none()) return std::nullopt;
  if (model.spec->launches.empty() != spec.launches.empty()) return "only one of them describes launches";
  for (const Problem& problem : model.examples) {
    try {
      change.set_problem(to_record(*model.spec, problem));
    } catch (const InputError& error) {
      return error.what();
    }
    for (const Configuration& configuration : model.configurations) {
      if (const std::string reason = why_changed(change, configuration); !reason.empty())
        return concat("for ", describe(*model.spec, problem), ", ", describe(*model.spec, configuration), " ", reason);
    }
  }
  return std::nullopt;
}

}  // namespace foretune
