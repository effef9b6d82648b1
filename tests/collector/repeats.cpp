#include <cmath>

#include "collector/repeats.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {
namespace {

// Candidate {i} takes 10 + i microseconds, times whatever `disturbance` says of the run.
class FakeRig final : public Rig {
 public:
  RigIdentity identity() const override { return {}; }
  void prepare(const ListedProblem& /*problem*/) override {}
  std::string why_unverifiable() override { return {}; }
  std::size_t take_dropped_records() override { return 0; }

  std::vector<Measurement> verify(std::span<const Configuration> candidates) override {
    order.assign(candidates.begin(), candidates.end());
    std::vector<Measurement> results;
    for (std::size_t i = 0; i < order.size(); ++i) results.push_back({Outcome::ok, run_one(i), 1});
    return results;
  }

  std::vector<double> time(std::span<const std::size_t> positions) override {
    ++rounds;
    std::vector<double> times;
    for (const std::size_t position : positions) times.push_back(run_one(position));
    return times;
  }

  std::function<double(int)> disturbance = [](int) { return 1.0; };
  std::vector<Configuration> order;
  int rounds = 0;

 private:
  double run_one(std::size_t position) { return (10 + order[position][0]) * disturbance(runs_++); }

  int runs_ = 0;
};

std::vector<Configuration> hundred_candidates() {
  std::vector<Configuration> candidates;
  for (std::uint16_t i = 0; i < 100; ++i) candidates.push_back({i});
  return candidates;
}

}  // namespace

TEST_CASE("candidates run in a shuffled order, and only contenders are repeated") {
  FakeRig rig;
  const auto results = measure_candidates(rig, hundred_candidates(), 1);
  CHECK(rig.order != hundred_candidates());
  for (std::size_t i = 0; i < results.size(); ++i) CHECK(results[i].time_us == static_cast<double>(10 + i));
  CHECK(results.front().repeats >= 9);
  CHECK(results.back().repeats == 1);
}

TEST_CASE("a tiny kernel whose first run is delayed by a microsecond can still win") {
  FakeRig rig;
  rig.disturbance = [&](int run) { return run < 100 && rig.order[run][0] == 0 ? 0.2 : 0.1; };
  CHECK(measure_candidates(rig, hundred_candidates(), 1).front().time_us == 1.0);
}

TEST_CASE("a kernel whose first run is paused for another process can still win") {
  FakeRig rig;
  rig.disturbance = [&](int run) { return run < 100 && rig.order[run][0] == 0 ? 38.0 : 1.0; };
  CHECK(measure_candidates(rig, hundred_candidates(), 1).front().time_us == 10.0);
}

TEST_CASE("a round during which the clocks drift is run again") {
  FakeRig rig;
  rig.disturbance = [](int run) { return run >= 104 && run < 113 ? 2.0 : 1.0; };
  const auto results = measure_candidates(rig, hundred_candidates(), 1);
  CHECK(rig.rounds == 4);
  for (std::size_t i = 0; i < 7; ++i) CHECK(results[i].time_us == static_cast<double>(10 + i));
}

TEST_CASE("a GPU that never settles is retried a bounded number of times") {
  FakeRig rig;
  rig.disturbance = [](int run) { return run < 100 ? 1.0 : std::pow(1.05, run - 100); };
  CHECK(measure_candidates(rig, hundred_candidates(), 1).front().outcome == Outcome::ok);
  CHECK(rig.rounds == 9);
}

TEST_CASE("a time of zero is a failure, not a winner") {
  FakeRig rig;
  rig.disturbance = [](int run) { return run == 0 ? 0.0 : 1.0; };
  const auto results = measure_candidates(rig, hundred_candidates(), 1);
  CHECK(results[rig.order[0][0]].outcome == Outcome::failed);
}

}  // namespace foretune::testing
