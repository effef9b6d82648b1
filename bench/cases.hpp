// The benchmark's results, as text or JSON.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "bench/ceilings.hpp"
#include "bench/race.hpp"

namespace foretune {

struct BenchCase {
  ListedProblem problem;
  Configuration configuration;
  RaceResult result;
  double memory_floor_us;
  double arithmetic_floor_us;
  double preparation_us;

  double floor_us() const { return std::max(memory_floor_us, arithmetic_floor_us); }
  /// The fastest that counts or, if all of those are missing, of the others. Null if there is none.
  const std::pair<const std::string, RaceResult::PeerTime>* peer() const;
  double speedup() const { return peer()->second.time_us / result.time_us; }
};

struct BenchReport {
  std::string device;
  std::string cache;
  std::string timer;
  bool is_predicted;
  Ceilings ceilings;
  /// Each has a peer. There is at least one.
  std::vector<BenchCase> cases = {};
};

void print_report(const Spec& spec, const BenchReport& report, bool as_json);

}  // namespace foretune
