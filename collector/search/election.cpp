#include <algorithm>
#include <map>

#include "collector/search/planner.hpp"

namespace foretune {
namespace {

// A wish votes if it is among the first this many times as many as its visit will measure, up to a limit.
constexpr std::size_t voting_depth = 3;
constexpr std::size_t max_votes = 96;

struct Ballot {
  std::size_t visit;
  double weight;
  std::vector<BinaryKey> missing;
};

// Greedily. A visit's votes count less the more of its wishes are met, so that no kind of problem goes without.
std::set<BinaryKey> elected_by(std::vector<Ballot> ballots, std::vector<double> met, std::size_t binaries) {
  std::set<BinaryKey> elected;
  while (elected.size() < binaries && !ballots.empty()) {
    std::map<BinaryKey, double> votes;
    for (const Ballot& ballot : ballots) {
      for (const BinaryKey key : ballot.missing)
        votes[key] += ballot.weight / (met[ballot.visit] * static_cast<double>(ballot.missing.size()));
    }
    const BinaryKey winner = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
    // A binary is of no use without the others of its configuration, so they join it.
    const auto backs_winner = [&](const Ballot& ballot) { return std::ranges::count(ballot.missing, winner) > 0; };
    const auto nearest = std::ranges::min_element(ballots, {}, [&](const Ballot& ballot) {
      return std::tuple(!backs_winner(ballot), ballot.missing.size(), -ballot.weight);
    });
    elected.insert(nearest->missing.begin(), nearest->missing.end());
    for (Ballot& ballot : ballots) {
      std::erase_if(ballot.missing, [&](BinaryKey key) { return elected.contains(key); });
      met[ballot.visit] += ballot.missing.empty() ? ballot.weight : 0;
    }
    std::erase_if(ballots, [](const Ballot& ballot) { return ballot.missing.empty(); });
  }
  return elected;
}

}  // namespace

void elect_binaries(std::vector<Visit>& visits, std::size_t binaries) {
  std::vector<Ballot> ballots;
  std::vector<double> met(visits.size(), 1);
  std::set<BinaryKey> elected;
  for (std::size_t i = 0; i < visits.size(); ++i) {
    const std::vector<Visit::Wish>& wishes = visits[i].wishes;
    for (std::size_t rank = 0; rank < std::min(wishes.size(), voting_depth * visits[i].count); ++rank) {
      const double weight = 3 / (3 + static_cast<double>(rank));
      if (rank < visits[i].count) elected.insert(wishes[rank].missing.begin(), wishes[rank].missing.end());
      if (rank >= max_votes) continue;
      if (wishes[rank].missing.empty()) {
        met[i] += weight;
      } else {
        ballots.push_back({i, weight, wishes[rank].missing});
      }
    }
  }
  if (elected.size() > binaries) elected = elected_by(std::move(ballots), std::move(met), binaries);
  const auto is_elected = [&](BinaryKey key) { return elected.contains(key); };
  for (Visit& visit : visits) {
    std::erase_if(visit.wishes,
                  [&](const Visit::Wish& wish) { return !std::ranges::all_of(wish.missing, is_elected); });
    visit.wishes.resize(std::min(visit.wishes.size(), visit.count));
  }
}

}  // namespace foretune
