#include "model/polling.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace foretune {

namespace {

constexpr double forest_say = 1.0 / 3;

}  // namespace

Polling::Polling(const Scoring& scoring, std::span<const std::shared_ptr<const Model>> teachers, const Forest* forest,
                 double temperature)
    : scoring_(scoring), forest_(forest), temperature_(temperature) {
  for (const Device& device : scoring.model().devices) {
    std::vector<Decoder>& own = decoders_.emplace_back();
    for (const auto& teacher : teachers) own.emplace_back(teacher, device);
  }
}

std::vector<Example::Result> Polling::rank(const Problem& problem, std::size_t device,
                                           std::vector<Configuration>& configurations) const {
  const std::vector<Decoder>& decoders = decoders_[device];
  constexpr SearchSettings search{.beam = 16, .margin = 5, .use_scorer = false};
  std::map<Configuration, double> sums;
  for (const Decoder& decoder : decoders) {
    for (const Decoder::Scored& each : decoder.rank(problem, {}, search))
      sums[each.configuration] += std::exp(each.score) * (1 - forest_say) / static_cast<double>(decoders.size());
  }
  if (forest_ != nullptr) {
    Evaluator evaluator = scoring_.on(device).evaluator;
    evaluator.set_problem(problem);
    std::vector<float> tokens(scoring_.model().encoding.problem_width());
    scoring_.on(device).featurizer.tokens(evaluator.slots(), tokens.data());
    forest_->vote(tokens, forest_say, sums);
  }
  configurations.clear();
  std::vector<Example::Result> results;
  for (const auto& [configuration, sum] : sums) {
    results.push_back(
        {static_cast<std::uint32_t>(configurations.size()), static_cast<float>(temperature_ * std::log(sum + 1e-30))});
    configurations.push_back(configuration);
  }
  std::ranges::stable_sort(results, std::greater<>(), &Example::Result::log_share);
  return results;
}

}  // namespace foretune
