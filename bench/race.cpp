#include "bench/race.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>

#include "collector/gpu/vendor.hpp"
#include "collector/repeats.hpp"
#include "predictor/base/random.hpp"

namespace foretune {
namespace {

constexpr std::size_t heat_repeats = 3;
constexpr std::size_t final_repeats = 15;
constexpr std::size_t finalists_per_name = 2;
// Those this much slower than the best peer keep their first times.
constexpr double hopeless = 5;

// The median time of each of the candidates at `positions`, run in a shuffled order.
std::map<std::size_t, double> medians(Timer& timer, const Workload& workload,
                                      const std::vector<Workload::Candidate>& candidates,
                                      const std::vector<std::size_t>& positions, std::size_t repeats) {
  std::vector<std::size_t> order;
  for (const std::size_t position : positions) order.insert(order.end(), repeats, position);
  Random(repeats).shuffle(order);
  std::vector<Trial> trials;
  trials.reserve(order.size());
  for (const std::size_t position : order) trials.push_back(workload.trial(candidates[position]));
  const std::vector<double> times = timer.time(trials);
  std::map<std::size_t, std::vector<double>> samples;
  for (std::size_t i = 0; i < order.size(); ++i) samples[order[i]].push_back(times[i]);
  std::map<std::size_t, double> result;
  for (const auto& [position, each] : samples) result[position] = median(each);
  return result;
}

}  // namespace

RaceResult race(const Harness& harness, Timer& timer, Workload& workload, const Configuration& configuration,
                const std::vector<Peer>& peers) {
  std::vector<Workload::Candidate> candidates = {workload.candidate(configuration)};
  RaceResult result;
  std::vector<const Peer*> entrants = {nullptr};
  for (const Peer& peer : peers) {
    if (const auto reason = why_not_runnable(harness, peer)) {
      result.absent[peer.name] = *reason;
      continue;
    }
    candidates.push_back(workload.candidate(peer));
    entrants.push_back(&peer);
  }
  const std::vector<Workload::Judgement> judged = workload.verify(timer, candidates);
  if (const Measurement& own = judged.front().measurement; own.outcome != Outcome::ok) {
    throw Error(fmt::format("{}: {}: {}", describe(workload.evaluator().spec(), configuration), to_string(own.outcome),
                            own.detail));
  }

  std::map<std::size_t, double> times;
  double best_us = std::numeric_limits<double>::infinity();
  for (std::size_t i = 1; i < judged.size(); ++i) {
    if (judged[i].measurement.outcome != Outcome::ok) {
      result.absent[entrants[i]->name] = judged[i].measurement.detail;
      continue;
    }
    times[i] = judged[i].measurement.time_us;
    if (entrants[i]->counts) best_us = std::min(best_us, times[i]);
  }
  std::vector<std::size_t> heat;
  for (const auto& [position, time_us] : times) {
    if (time_us < hopeless * best_us) heat.push_back(position);
  }
  for (const auto& [position, time_us] : medians(timer, workload, candidates, heat, heat_repeats))
    times[position] = time_us;
  std::sort(heat.begin(), heat.end(), [&](std::size_t a, std::size_t b) { return times[a] < times[b]; });
  std::vector<std::size_t> finalists = {0};
  std::map<std::string, std::size_t> entered;
  for (const std::size_t position : heat) {
    if (entered[entrants[position]->name]++ < finalists_per_name) finalists.push_back(position);
  }
  // Only a name that has no finalist keeps a time from the heats.
  std::erase_if(times, [&](const auto& entry) { return entered.contains(entrants[entry.first]->name); });
  times.merge(medians(timer, workload, candidates, finalists, final_repeats));

  result.time_us = times[0];
  result.error = judged.front().error;
  times.erase(0);
  for (const auto& [position, time_us] : times) {
    const Peer& peer = *entrants[position];
    const RaceResult::PeerTime own{time_us, peer.counts, peer.preparation_us};
    RaceResult::PeerTime& best = result.peers.try_emplace(peer.name, own).first->second;
    if (time_us < best.time_us) best = own;
    result.absent.erase(peer.name);
  }
  return result;
}

}  // namespace foretune
