#include <fmt/format.h>

#include "tuner/scored.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t live_repeats = 9;

// The winner's time over the predicted configuration's, both measured now.
double live_share(Backend& backend, const Sweep& sweep, const ComparedCase& compared) {
  if (!sweep.operand.empty() && !find_operand(sweep.operand)) throw InputError(missing_operand(sweep.operand));
  const Spec& spec = *backend.kernel().spec;
  Evaluator evaluator(spec, backend.identity().device);
  evaluator.set_problem(sweep.problem);
  std::vector<Configuration> pair;
  for (const Record* record : {&compared.predicted, &compared.winner}) {
    pair.push_back(evaluator.bind(*record).value());
    if (const Rule* rule = evaluator.broken_rule())
      throw InputError(
          fmt::format("on this GPU, {} {}; collect here first", describe(*record), evaluator.explain(*rule)));
  }
  const auto results = backend.measure({sweep.problem, sweep.operand}, 0, pair, live_repeats);
  for (std::size_t i = 0; i < pair.size(); ++i) {
    if (results[i].outcome == Outcome::ok) continue;
    throw Error(fmt::format("{} on {}: {}: {}", describe(spec, pair[i]), describe(spec, sweep.problem),
                            to_string(results[i].outcome), results[i].detail));
  }
  return results[1].time_us / results[0].time_us;
}

void time_afresh(const Target& target, const CompareOptions& options, Scored& scored) {
  const Device& measured = scored.table.devices.front();
  BackendOptions same_cache = options.backend;
  same_cache.cache = scored.table.series.front().cache == "warm" ? "warm" : "cold";
  const auto backend =
      target.backend(same_cache, same_cache.replay.empty() && !same_cache.launcher ? "" : measured.name);
  if (const Device& here = backend->identity().device; !here.same_hardware(measured))
    target.monitor.note(fmt::format("the winners are those of {}, and are timed on {}", measured.name, here.name));
  std::vector<ProblemAndConfiguration> pairs;
  Evaluator evaluator(*scored.table.spec, measured);
  for (const ComparedCase& each : scored.result.cases) {
    for (const Record* record : {&each.predicted, &each.winner})
      pairs.emplace_back(bind_problem(evaluator.spec(), each.problem), evaluator.bind(*record).value());
  }
  backend->build_ahead(pairs);

  std::vector<double> shares;
  for (ComparedCase& each : scored.result.cases) {
    each.live_share =
        shares.emplace_back(live_share(*backend, scored.table.sweeps[scored.sweeps[shares.size()]], each));
    target.monitor.report({"timing", static_cast<double>(shares.size()) / static_cast<double>(scored.sweeps.size()),
                           fmt::format("{} problems", shares.size())});
  }
  scored.result.live.emplace(scored.result.model).shares = summarise(shares);
}

}  // namespace

CompareResult compare(const CompareOptions& options, const Monitor& monitor) {
  check_options(options);
  const Target target(options.kernel, monitor);
  Scored scored(target, options);
  if (options.live) time_afresh(target, options, scored);
  return std::move(scored.result);
}

}  // namespace foretune::tuner
