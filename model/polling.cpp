#include "model/polling.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace foretune {

Polling::Polling(const Model& model, std::span<const Weights> decoders, std::size_t device, double temperature)
    : temperature_(temperature) {
  for (const Weights& weights : decoders) {
    auto own = std::make_shared<Model>(model);
    own->weights = weights;
    decoders_.emplace_back(std::move(own), model.devices[device]);
  }
}

std::vector<Lesson::Result> Polling::rank(const Problem& problem, std::vector<Configuration>& configurations) const {
  constexpr SearchSettings search{.beam = 24, .margin = 5, .use_scorer = false};
  std::map<Configuration, double> sums;
  for (const Decoder& decoder : decoders_) {
    for (const Decoder::Scored& each : decoder.rank(problem, {}, search))
      sums[each.configuration] += std::exp(each.score);
  }
  configurations.clear();
  std::vector<Lesson::Result> results;
  for (const auto& [configuration, sum] : sums) {
    results.push_back(
        {static_cast<std::uint32_t>(configurations.size()), static_cast<float>(temperature_ * std::log(sum + 1e-30))});
    configurations.push_back(configuration);
  }
  std::ranges::stable_sort(results, std::greater<>(), &Lesson::Result::log_share);
  return results;
}

}  // namespace foretune
