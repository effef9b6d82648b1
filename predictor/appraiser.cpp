#include "predictor/appraiser.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "predictor/choice_details.hpp"

namespace foretune {

Appraiser::Appraiser(Predictor predictor)
    : predictor_(std::move(predictor)),
      featurizer_(*predictor_.model().spec, predictor_.model().encoding, predictor_.model_device(),
                  Device::closest(predictor_.device(), predictor_.model().devices)),
      evaluator_(*predictor_.model().spec, predictor_.device()),
      listed_(predictor_.model().listed_for(predictor_.device())) {}

Evaluator Appraiser::evaluator_at(const Problem& problem) const {
  Evaluator evaluator = evaluator_;
  evaluator.set_problem(problem);
  return evaluator;
}

void Appraiser::sort_by_score(std::vector<Ranked>& ranked, const Evaluator& evaluator) const {
  NativeNetwork network;
  network.use(predictor_.model().weights);
  Ranking ranking;
  ranking.set_problem(featurizer_, evaluator);
  ranking.score(ranked, true, network, 0);
  sort_best_first(ranked);
}

std::optional<Rivalry> Appraiser::rivalry(const Problem& problem, const Choice& choice) const {
  const VendorModel& vendor = predictor_.model().vendor;
  if (vendor.name.empty()) return std::nullopt;
  ScorerInputs inputs;
  featurizer_.shared_features(evaluator_at(problem).slots(), inputs);
  const double vendor_us = std::exp(vendor.log_time_us(inputs.shared));
  const double best_us = vendor_us / std::exp(vendor.log_ratio(inputs.shared));
  return Rivalry{best_us / choice.expected_share().value_or(1), vendor_us};
}

std::vector<Configuration> Appraiser::runners_up(const Problem& problem, const Choice& choice, double min_share,
                                                 const std::function<bool(const Configuration&)>& wanted) const {
  const Configuration& chosen = choice.details().configuration;
  std::vector<Ranked> ranked;
  for (const ListedConfiguration& each : listed_) {
    if (each.configuration == chosen || wanted(each.configuration)) ranked.push_back({&each});
  }
  if (ranked.size() < 2 || !predictor_.model().search.use_scorer) return {};
  sort_by_score(ranked, evaluator_at(problem));

  const auto own =
      std::ranges::find_if(ranked, [&](const Ranked& each) { return each.candidate->configuration == chosen; });
  std::vector<Configuration> others;
  for (auto each = ranked.begin(); own != ranked.end() && each != ranked.end(); ++each) {
    if (each != own && each->score >= own->score + std::log(min_share))
      others.push_back(each->candidate->configuration);
  }
  return others;
}

std::vector<std::size_t> Appraiser::order(const Record& problem, const std::vector<Record>& candidates) const {
  Evaluator evaluator = evaluator_at(bind_problem(*predictor_.model().spec, problem));
  std::vector<Ranked> ranked;
  std::map<const ListedConfiguration*, std::size_t> positions;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Configuration wanted = evaluator.bind(candidates[i]).value_or(Configuration{});
    const auto found = std::ranges::lower_bound(listed_, wanted, {}, &ListedConfiguration::configuration);
    if (found != listed_.end() && found->configuration == wanted && positions.emplace(&*found, i).second)
      ranked.push_back({&*found});
  }
  sort_by_score(ranked, evaluator);
  std::vector<std::size_t> order(ranked.size());
  std::ranges::transform(ranked, order.begin(), [&](const Ranked& each) { return positions.at(each.candidate); });
  return order;
}

}  // namespace foretune
