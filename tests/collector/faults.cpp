// The GPU back end's recovery, against a worker whose rig has no GPU and breaks on purpose.
#include <csignal>
#include <thread>

#include "collector/backend.hpp"
#include "collector/collector.hpp"
#include "collector/gpu/activity.hpp"
#include "datasets/shipped.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// A candidate's first parameter says how it fails. Problems of fewer than ten rows cannot be verified.
// One of 99 rows never ends.
class FaultyRig final : public Rig {
 public:
  RigIdentity identity() const override { return {Device::named("h100"), "fake", "none"}; }
  void prepare(const ListedProblem& problem) override { rows_ = problem.problem.values[0].integer(); }
  std::string why_unverifiable() override {
    return rows_ < 10 ? "the reference writes 0 to every element of sums" : "";
  }
  std::size_t take_dropped_records() override { return 2; }
  std::vector<double> time(std::span<const std::size_t> positions) override {
    return std::vector(positions.size(), 5.0);
  }

  std::vector<Measurement> verify(std::span<const Configuration> candidates) override {
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (rows_ == 99) std::this_thread::sleep_for(std::chrono::hours(1));
      if (candidates[i][0] == 1) std::raise(SIGKILL);
      if (candidates[i][0] == 2) throw Fault(i, Outcome::timeout, "it spins");
      if (candidates[i][0] == 3) throw Fault(std::nullopt, Outcome::out_of_bounds, "something wrote to an input");
    }
    return std::vector(candidates.size(), Measurement{Outcome::ok, 5, 1});
  }

 private:
  std::int64_t rows_ = 0;
};

std::unique_ptr<Backend> faulty_backend() {
  return gpu_backend(Kernel::read(toy_spec_file()), {},
                     {.worker = {program_folder() / "foretune-tests", "[worker]", "--out", "/dev/null"}});
}

ListedProblem problem_of_rows(int rows) { return {bind_problem(*toy_spec(), Record{{"rows", rows}, {"cols", 64}})}; }

}  // namespace

TEST_CASE("the worker with the faulty rig", "[.][worker]") {
  CHECK(serve_as_worker([](auto&&...) { return std::make_unique<FaultyRig>(); }) == 0);
}

TEST_CASE("a candidate that takes the worker down is found, and the rest are measured") {
  std::vector<Configuration> candidates;
  for (std::uint16_t first = 0; first < 6; ++first) candidates.push_back({first, 0, 0});
  std::vector<Outcome> outcomes;
  for (const Measurement& result : faulty_backend()->measure(problem_of_rows(50), 0, candidates, 1))
    outcomes.push_back(result.outcome);
  CHECK(outcomes ==
        std::vector{Outcome::ok, Outcome::crash, Outcome::timeout, Outcome::out_of_bounds, Outcome::ok, Outcome::ok});
}

TEST_CASE("a deadline ends a measurement in hand, blames no candidate, and leaves the back end usable") {
  const auto backend = faulty_backend();
  const std::vector<Configuration> candidates = {{0, 0, 0}};
  {
    const ScopedDeadline deadline(*backend, std::chrono::steady_clock::now() + std::chrono::milliseconds(200));
    CHECK_THROWS_AS(backend->measure(problem_of_rows(99), 0, candidates, 1), OutOfTime);
  }
  CHECK(backend->measure(problem_of_rows(50), 0, candidates, 1).at(0).outcome == Outcome::ok);
}

TEST_CASE("a worker outlives the Ctrl-C of its terminal") {
  Process worker({"sh", "-c", "kill -INT $$; exit 7"}, {}, Process::Interrupts::ignored);
  CHECK(worker.wait() == 7);
}

TEST_CASE("a reference that proves nothing stops the sweep, and a single degenerate problem is left out") {
  const auto backend = faulty_backend();
  Store store = Store::in_memory();
  std::string notes;
  Collector collector(*backend, store, {.note = [&](const std::string& note) { notes += note; }});
  const auto tasks_of = [](std::initializer_list<int> all_rows) {
    std::vector<CollectTask> tasks;
    for (const int rows : all_rows) tasks.push_back({problem_of_rows(rows)});
    return tasks;
  };
  for (const auto& tasks : {tasks_of({1}), tasks_of({1, 2, 3, 50})}) {
    CHECK_THAT(refusal([&] { collector.run(tasks, {}); }),
               contains("writes 0 to every element of sums") && contains("constant = true"));
    CHECK(store.database().integer("SELECT count(*) FROM measurements") == 0);
  }
  const CollectReport report = collector.run(tasks_of({1, 2, 50}), {.pairs = 1});
  CHECK(report.sweeps_unavailable == 2);
  CHECK(store.database().integer("SELECT count(*) FROM measurements") == 1);
  CHECK(report.dropped_records == 2);
  CHECK_THAT(notes, contains("left out rows=2") && contains("CUPTI lost 2 records"));
}

TEST_CASE("a span covers the work after a flush, with or without the gaps in it") {
  using Role = Activity::Role;
  const std::vector<Activity> activity = {{1000, 2000, Role::flush},
                                          {3000, 7000},
                                          {4000, 5000},
                                          {9000, 10'000},
                                          {11'000, 50'000, Role::harness},
                                          {60'000, 61'000},
                                          {62'000, 63'000, Role::flush}};
  CHECK(timed_spans_us(activity, true) == std::vector{7.0, 0.0});
  CHECK(timed_spans_us(activity, false) == std::vector{5.0, 0.0});
}

}  // namespace foretune::testing
