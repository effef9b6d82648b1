#include "model/resources.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "model/fit_encoding.hpp"
#include "predictor/spec/launch_code.hpp"

namespace foretune {
namespace {

constexpr std::size_t fastest_results = 8;

template <typename Fits>
void lower_until(Fits fits, std::vector<Resources>& recorded) {
  std::vector<Resources> lowered;
  if (fits(recorded) || !fits(lowered)) return;
  for (const Resources& largest : recorded) {
    lowered.push_back({largest.launch});
    for (const auto member : {&Resources::static_shared_bytes, &Resources::registers}) {
      std::uint32_t& value = lowered.back().*member;
      for (std::uint32_t step = std::bit_floor(largest.*member); step > 0; step /= 2) {
        value += step;
        if (value > largest.*member || !fits(lowered)) value -= step;
      }
    }
  }
  recorded = std::move(lowered);
}

}  // namespace

void reconcile_resources(const std::vector<Example>& examples, Model& model) {
  const LaunchCode code(*model.spec);
  std::vector<Evaluator> evaluators = evaluators_of(model);
  for (const Example& example : examples) {
    const auto recorded = model.resources.find(model.devices[example.device].architecture);
    if (recorded == model.resources.end()) continue;
    Evaluator& evaluator = evaluators[example.device];
    evaluator.set_problem(example.problem);
    const std::size_t count = std::min(example.results.size(), fastest_results);
    for (const Example::Result& result : std::span(example.results).first(count)) {
      const Configuration& configuration = model.configurations[result.configuration];
      lower_until([&](const std::vector<Resources>& used) { return code.check(evaluator, configuration, used); },
                  recorded->second[result.configuration]);
    }
  }
}

}  // namespace foretune
