#include "model/polling.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace foretune {

namespace {

constexpr double forest_say = 1.0 / 3;

}  // namespace

Polling::Polling(const Model& model, std::span<const std::shared_ptr<const Model>> decoders, const Forest* forest,
                 std::size_t device, double temperature)
    : forest_(forest),
      featurizer_(*model.spec, model.encoding, model.devices[device], device),
      evaluator_(*model.spec, model.devices[device]),
      tokens_(model.encoding.problem_width()),
      temperature_(temperature) {
  for (const auto& decoder : decoders) decoders_.emplace_back(decoder, model.devices[device]);
}

std::vector<Lesson::Result> Polling::rank(const Problem& problem, std::vector<Configuration>& configurations) {
  constexpr SearchSettings search{.beam = 16, .margin = 5, .use_scorer = false};
  std::map<Configuration, double> sums;
  for (const Decoder& decoder : decoders_) {
    for (const Decoder::Scored& each : decoder.rank(problem, {}, search))
      sums[each.configuration] += std::exp(each.score) * (1 - forest_say) / static_cast<double>(decoders_.size());
  }
  if (forest_ != nullptr) {
    evaluator_.set_problem(problem);
    featurizer_.problem(evaluator_.slots(), tokens_.data());
    forest_->vote(tokens_, forest_say, sums);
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
