#include "collector/repeats.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "predictor/base/hash.hpp"
#include "predictor/base/random.hpp"

namespace foretune {
namespace {

struct Round {
  /// Takes those within this factor of the best, up to `max_candidates` of them.
  double within;
  std::size_t max_candidates;
  std::size_t repeats;
  /// Also takes those that are at most this much slower than the best.
  double within_us = 0;
  /// Also takes those that would be within the factor but for a pause.
  bool allows_for_pauses = false;
};

// One run in some dozens is delayed by about a microsecond, which is more than any factor allows a tiny kernel.
constexpr double delay_us = 1.6;
// When another process wants the GPU, as it does to load a binary, the running kernel is paused for about this long.
constexpr double shortest_pause_us = 250;
constexpr double longest_pause_us = 600;
constexpr std::array<Round, 3> rounds = {{{1.6, 256, 1, delay_us, true}, {1.15, 48, 3}, {1.05, 12, 6}}};

// The leader is timed throughout a round as a control. If its time drifts, clocks changed and the round is repeated.
constexpr std::size_t control_runs = 3;
constexpr double max_drift = 1.1;
constexpr double drift_allowance_us = 0.3;
constexpr int attempts_per_round = 3;

class Contest {
 public:
  Contest(Rig& rig, std::size_t count, std::uint64_t seed) : rig_(rig), random_(seed), samples_(count) {}

  void add(std::size_t position, double time_us) { samples_[position].push_back(time_us); }
  const std::vector<double>& samples(std::size_t position) const { return samples_[position]; }

  void play(const Round& round) {
    std::vector<std::pair<double, std::size_t>> standing;
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      if (!samples_[i].empty()) standing.emplace_back(median(samples_[i]), i);
    }
    if (standing.empty()) return;
    std::sort(standing.begin(), standing.end());
    std::vector<std::size_t> runs;
    const double best = standing[0].first;
    const double limit = std::max(best * round.within, best + round.within_us);
    for (std::size_t rank = 0; rank < standing.size(); ++rank) {
      const auto [time_us, position] = standing[rank];
      const bool may_have_paused = time_us >= best + shortest_pause_us && time_us <= limit + longest_pause_us;
      if ((rank < round.max_candidates && time_us <= limit) || (round.allows_for_pauses && may_have_paused))
        runs.insert(runs.end(), round.repeats, position);
    }
    random_.shuffle(runs);
    runs.insert(runs.begin(), control_runs, standing[0].second);
    runs.insert(runs.end(), control_runs, standing[0].second);

    std::vector<double> times = time(runs);
    for (int attempt = 1; attempt < attempts_per_round && has_drifted(times); ++attempt) times = time(runs);
    for (std::size_t i = control_runs; i + control_runs < runs.size(); ++i) {
      if (is_usable_time(times[i])) add(runs[i], times[i]);
    }
  }

 private:
  static bool has_drifted(const std::vector<double>& times) {
    const double first = median({times.begin(), times.begin() + control_runs});
    const double last = median({times.end() - control_runs, times.end()});
    return std::max(first, last) > std::min(first, last) * max_drift + drift_allowance_us;
  }

  std::vector<double> time(const std::vector<std::size_t>& runs) {
    try {
      return rig_.time(runs);
    } catch (const Fault& fault) {
      throw Fault(fault.culprit() ? std::optional(runs[*fault.culprit()]) : std::nullopt, fault.outcome(),
                  fault.what());
    }
  }

  Rig& rig_;
  Random random_;
  std::vector<std::vector<double>> samples_;
};

std::vector<Measurement> measure_in_order(Rig& rig, std::span<const Configuration> candidates, std::uint64_t seed,
                                          std::size_t min_repeats) {
  std::vector<Measurement> results = rig.verify(candidates);
  Contest contest(rig, candidates.size(), seed);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].outcome != Outcome::ok) continue;
    if (is_usable_time(results[i].time_us)) {
      contest.add(i, results[i].time_us);
    } else {
      results[i] = {Outcome::failed, 0, 0, "the timer gave no usable time"};
    }
  }
  if (min_repeats > 1) contest.play({std::numeric_limits<double>::infinity(), candidates.size(), min_repeats - 1});
  for (const Round& round : rounds) contest.play(round);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].outcome != Outcome::ok) continue;
    results[i].time_us = median(contest.samples(i));
    results[i].repeats = std::ssize(contest.samples(i));
  }
  return results;
}

}  // namespace

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + (std::ssize(samples) - 1) / 2;
  std::nth_element(samples.begin(), middle, samples.end());
  return *middle;
}

std::vector<Measurement> measure_candidates(Rig& rig, std::span<const Configuration> candidates, std::uint64_t seed,
                                            std::size_t min_repeats) {
  std::vector<std::size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  Random(seed).shuffle(order);
  std::vector<Configuration> shuffled;
  shuffled.reserve(order.size());
  for (const std::size_t i : order) shuffled.push_back(candidates[i]);
  std::vector<Measurement> results(candidates.size());
  try {
    std::size_t next = 0;
    for (Measurement& result : measure_in_order(rig, shuffled, seed + 1, min_repeats))
      results[order[next++]] = std::move(result);
  } catch (const Fault& fault) {
    throw Fault(fault.culprit() ? std::optional(order[*fault.culprit()]) : std::nullopt, fault.outcome(), fault.what());
  }
  return results;
}

std::uint64_t order_seed(const Spec& spec, const Problem& problem, std::int64_t pass) {
  return Hash().add(problem_hash(spec, problem)).add(static_cast<std::uint64_t>(pass)).value();
}

std::vector<Measurement> measure_despite_faults(std::span<const Configuration> candidates, const Attempt& attempt) {
  std::vector<Measurement> results(candidates.size());
  std::vector<std::vector<std::size_t>> groups(1, std::vector<std::size_t>(candidates.size()));
  std::iota(groups[0].begin(), groups[0].end(), std::size_t{0});
  while (!groups.empty()) {
    std::vector<std::size_t> positions = std::move(groups.back());
    groups.pop_back();
    std::vector<Configuration> some(positions.size());
    std::ranges::transform(positions, some.begin(), [&](std::size_t position) { return candidates[position]; });
    try {
      std::vector<Measurement> measured = some.empty() ? std::vector<Measurement>() : attempt(some);
      for (std::size_t i = 0; i < positions.size(); ++i) results[positions[i]] = std::move(measured.at(i));
    } catch (const Fault& fault) {
      if (fault.culprit() || positions.size() == 1) {
        const std::size_t culprit = std::min(fault.culprit().value_or(0), positions.size() - 1);
        results[positions[culprit]] = {fault.outcome(), 0, 0, fault.what()};
        positions.erase(positions.begin() + static_cast<std::ptrdiff_t>(culprit));
      } else {
        groups.emplace_back(positions.begin() + std::ssize(positions) / 2, positions.end());
        positions.resize(positions.size() / 2);
      }
      groups.push_back(std::move(positions));
    }
  }
  return results;
}

}  // namespace foretune
