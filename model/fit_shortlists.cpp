#include "model/fit_shortlists.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>

namespace foretune {
namespace {

constexpr std::size_t min_region = 50;
// A cut is judged by this many of each problem's best configurations.
constexpr std::size_t max_votes = 12;
// The size of the errors that a list allows for in the results, as the scale of Gumbel's distribution.
constexpr float error_scale = 0.03F;
// What a problem counts as reaching if nothing on the list is among its results, as a log share.
constexpr float worst_log_share = -0.3F;
// A configuration that adds less than this to the mean log share is not worth scoring.
constexpr double min_gain = 1e-5;
constexpr std::size_t max_sample = 2000;

float chance_of(const Example::Result& result) {
  return std::exp(std::max(result.log_share, worst_log_share) / error_scale);
}

struct Vote {
  std::uint32_t configuration;
  float weight;
};

struct Voter : RankedProblem {
  /// The weights add up to 1.
  std::vector<Vote> votes;
};

Voter voter_of(const RankedProblem& problem) {
  Voter voter{problem, {}};
  float total = 0;
  for (const Example::Result& result : problem.results.first(std::min(problem.results.size(), max_votes))) {
    voter.votes.push_back({result.configuration, chance_of(result)});
    total += voter.votes.back().weight;
  }
  for (Vote& vote : voter.votes) vote.weight /= total;
  return voter;
}

using Voters = std::span<const Voter*>;

// Greedily, for the best that the problems can expect of the list. What a configuration adds only shrinks as the list
// grows, so one whose fresh gain beats the others' stale gains is the best.
std::vector<std::uint32_t> list_for(Voters voters, std::size_t length) {
  std::map<std::uint32_t, std::vector<std::pair<std::size_t, float>>> chances;
  for (std::size_t i = 0; i < voters.size(); ++i) {
    for (const Example::Result& result : voters[i]->results)
      chances[result.configuration].emplace_back(i, chance_of(result));
  }
  std::vector<float> sums(voters.size(), chance_of({0, worst_log_share}));
  const auto gain_of = [&](std::uint32_t configuration) {
    double gain = 0;
    for (const auto& [i, chance] : chances[configuration]) gain += std::log1p(chance / sums[i]);
    return gain * error_scale / static_cast<double>(voters.size());
  };
  std::priority_queue<std::pair<double, std::uint32_t>> offers;
  for (const auto& entry : chances) offers.emplace(gain_of(entry.first), entry.first);

  std::vector<std::uint32_t> list;
  while (list.size() < length && !offers.empty() && (list.empty() || offers.top().first >= min_gain)) {
    const auto [stale, configuration] = offers.top();
    offers.pop();
    if (const double gain = gain_of(configuration); gain < stale) {
      offers.emplace(gain, configuration);
      continue;
    }
    list.push_back(configuration);
    for (const auto& [i, chance] : chances[configuration]) sums[i] += chance;
  }
  std::ranges::sort(list);
  return list;
}

// Finds the cut after which the voters on each side agree most, by Gini's measure.
class Cutter {
 public:
  explicit Cutter(std::size_t configurations) : tallies_(configurations) {}

  std::optional<Shortlists::Vertex> best_cut(Voters region) {
    std::optional<Shortlists::Vertex> best;
    double best_purity = 0;
    // A sample tells as well where to cut a large region.
    sample_.clear();
    for (std::size_t i = 0; i < region.size(); i += region.size() / max_sample + 1) sample_.push_back(region[i]);
    const Voters voters = sample_;
    for (std::uint32_t feature = 0; feature < voters.front()->features.size(); ++feature) {
      order_.clear();
      for (std::uint32_t i = 0; i < voters.size(); ++i) order_.emplace_back(voters[i]->features[feature], i);
      std::ranges::sort(order_);
      if (order_[min_region - 1].first == order_[voters.size() - min_region].first) continue;
      purities_.assign(voters.size(), 0);
      add_purities(voters, false);
      add_purities(voters, true);
      for (std::size_t low = min_region; low + min_region <= voters.size(); ++low) {
        if (order_[low - 1].first == order_[low].first || purities_[low] <= best_purity) continue;
        best_purity = purities_[low];
        const float middle = std::midpoint(order_[low - 1].first, order_[low].first);
        best = {feature, middle < order_[low].first ? middle : order_[low - 1].first};
      }
    }
    return best;
  }

 private:
  // Adds one side's purity for each number of voters below the cut.
  void add_purities(Voters voters, bool is_above) {
    double squares = 0;
    for (std::size_t count = 1; count < voters.size(); ++count) {
      const std::size_t low = is_above ? voters.size() - count : count;
      float added = 0;
      for (const auto [configuration, weight] : voters[order_[is_above ? low : low - 1].second]->votes) {
        added += weight * (2 * tallies_[configuration] + weight);
        tallies_[configuration] += weight;
      }
      squares += added;
      purities_[low] += squares / static_cast<double>(count);
    }
    if (tallies_.size() < 64 * voters.size()) return static_cast<void>(std::ranges::fill(tallies_, 0));
    for (const Voter* voter : voters) {
      for (const Vote& vote : voter->votes) tallies_[vote.configuration] = 0;
    }
  }

  std::vector<const Voter*> sample_;
  std::vector<float> tallies_;
  std::vector<std::pair<float, std::uint32_t>> order_;
  std::vector<double> purities_;
};

}  // namespace

Shortlists fit_shortlists(const std::vector<RankedProblem>& problems, std::size_t configurations, std::size_t length) {
  Shortlists shortlists{{{}}};
  if (configurations <= length) {
    for (std::uint32_t i = 0; i < configurations; ++i) shortlists.vertices.front().configurations.push_back(i);
    return shortlists;
  }
  std::vector<Voter> voters;
  std::vector<const Voter*> members;
  voters.reserve(problems.size());
  members.reserve(problems.size());
  for (const RankedProblem& problem : problems) members.push_back(&voters.emplace_back(voter_of(problem)));

  Cutter cutter(configurations);
  std::vector<Voters> regions = {members};
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const Voters region = regions[i];
    std::optional<Shortlists::Vertex> cut = region.size() >= 2 * min_region ? cutter.best_cut(region) : std::nullopt;
    if (!cut) {
      shortlists.vertices[i].configurations = list_for(region, length);
      continue;
    }
    const auto above = std::stable_partition(region.begin(), region.end(), [&](const Voter* voter) {
      return voter->features[cut->feature] <= cut->threshold;
    });
    cut->low = static_cast<std::uint32_t>(regions.size());
    shortlists.vertices[i] = *cut;
    regions.insert(regions.end(), {Voters(region.begin(), above), Voters(above, region.end())});
    shortlists.vertices.resize(regions.size());
  }
  return shortlists;
}

}  // namespace foretune
