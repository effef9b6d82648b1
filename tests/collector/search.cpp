// Guided search, and the limits on measuring.

#include <cmath>
#include <thread>

#include "collector/sampling.hpp"
#include "collector/search/search.hpp"
#include "foretune/tuner.hpp"
#include "predictor/space/census.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/toml/read_spec.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

using namespace std::chrono_literals;

// Six parameters of 16 values, of which half obey the rule: over 8 million configurations.
std::string wide_spec(const std::string& problem) {
  std::string text = concat("name = \"wide\"\n", problem, "\nrules.even = \"(A + B) % 2 == 0\"\n[parameters]\n");
  for (const char name : std::string_view("ABCDEF"))
    text += concat(name, " = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]\n");
  return text;
}

// 1 at the optimum, which for A moves with the size.
double wide_time_us(const auto& named, double size) {
  double time_us = 1;
  for (const auto& [name, best] : std::map<std::string, double>{{"A", size}, {"B", 6}, {"C", 12}, {"D", 3}, {"E", 8}})
    time_us += std::pow(std::log(static_cast<double>(named(name)) / best), 2);
  return time_us;
}

// A GPU on which every configuration has a binary of its own.
class CompilingBackend final : public Backend {
 public:
  explicit CompilingBackend(const std::string& spec) : Backend({parse_spec(spec, "wide.toml"), {}, {}}) {
    identity_ = {Device::named("h100"), CacheState::cold, "made up", {"none", "none"}, "none"};
  }

  std::size_t compile_width() const override { return 4; }
  std::vector<BinaryKey> missing_binaries(const Evaluator& evaluator) const override {
    BinaryKey key = 0;
    for (const Parameter& parameter : kernel_.spec->parameters) key = key * 17 + evaluator.integer(parameter.node);
    return compiled.contains(key) ? std::vector<BinaryKey>() : std::vector{key};
  }
  void build_ahead(std::span<const ProblemAndConfiguration> pairs) override {
    for (const auto& [problem, configuration] : pairs) {
      for (const BinaryKey key : missing_binaries(at(problem, configuration))) {
        if (std::isinf(patience_) || key % 3 != 0) compiled.insert(key);  // a third are slow
      }
    }
  }
  void set_compile_patience(double seconds) override { patience_ = seconds; }
  std::vector<Measurement> measure(const ListedProblem& listed, std::int64_t /*pass*/,
                                   std::span<const Configuration> candidates, std::size_t /*min_repeats*/) override {
    std::vector<Measurement> results;
    for (const Configuration& configuration : candidates) {
      const Evaluator evaluator = at(listed.problem, configuration);
      surprises += missing_binaries(evaluator).size() + (evaluator.broken_rule() != nullptr ? 1 : 0);
      const auto named = [&](const std::string& name) { return evaluator.real(kernel_.spec->scope.at(name)); };
      results.push_back({Outcome::ok, wide_time_us(named, named("size")), 1});
    }
    return results;
  }

  std::set<BinaryKey> compiled;
  /// Candidates that were not compiled ahead, or are not valid.
  std::size_t surprises = 0;

 private:
  Evaluator at(const Problem& problem, const Configuration& configuration) const {
    Evaluator evaluator(*kernel_.spec, identity_.device);
    evaluator.set_problem(problem);
    evaluator.set_configuration(configuration);
    return evaluator;
  }

  double patience_ = INFINITY;
};

// One problem, and 1,000 of the 1,728 combinations. The fastest takes 1 µs.
std::string imported_table(const Folder& folder) {
  std::string table = "n,a,b,c,time_us\n";
  for (int i = 0; i < 1000; ++i) {
    const int a = i % 10 + i / 500 * 2 + 1;
    const int b = i / 10 % 10 + i % 2 * 2 + 1;
    const int c = i / 100 + 1;
    table += concat("64,", a, ',', b, ',', c, ',', 1 + std::abs(a - 4) + std::abs(b - 7) + std::abs(c - 3), '\n');
  }
  json_of({"import", folder.write("table.csv", table), "--db", folder / "table.db", "--kernel", "table", "--device",
           "a100", "--problem", "n", "--parameters", "a,b,c"});
  return folder / "table.db";
}

}  // namespace

TEST_CASE("a drawn configuration obeys the rules, and keeps what it can of the one that was wanted") {
  const auto spec = parse_spec(wide_spec(""), "wide.toml");
  Evaluator evaluator(*spec, Device::named("h100"));
  CHECK(!few_valid_configurations(evaluator, 5000));
  Random random(0);
  std::set<Configuration> drawn;
  for (int i = 0; i < 100; ++i) drawn.insert(draw_configuration(evaluator, random).value());
  CHECK(drawn.size() == 100);
  for (const Configuration& each : drawn) CHECK((each[0] + each[1]) % 2 == 0);
  CHECK(draw_configuration(evaluator, random, {2, 15, 7, 7, 7, 7}) == Configuration{2, 14, 7, 7, 7, 7});
}

TEST_CASE("lint estimates the size of a space that is too large to list") {
  const std::string file = source_file("examples/matmul/matmul.toml");
  const Kernel kernel = Kernel::read(file);
  Evaluator evaluator(*kernel.spec, Device::named("h100"));
  evaluator.set_problem({{100, 100, 100}});
  const double exact = take_census(evaluator).valid;
  CHECK(exact > 1e6);
  const Document linted = json_of({"lint", file, "--device", "h100"});
  CHECK(linted["valid"]["median"].real() == Approx(exact).epsilon(0.02));
  CHECK(linted["binaries"].real() == Approx(exact).epsilon(0.3));
}

TEST_CASE("a search of an imported table takes exactly its measurements, and the model answers with the best") {
  const Folder folder;
  const Words source = {"table", "--replay", imported_table(folder), "--db", folder / "a.db"};
  const Finished tuned =
      run(Words{"tune"} + source + Words{"--measurements", "61", "--out", folder / "a.ftm", "--set", "steps=5"});
  REQUIRE(tuned.status == 0);
  CHECK_THAT(tuned.err, contains("the search is guided"));
  CHECK_THAT(tuned.out, contains("a=4 b=7 c=3 takes 1 µs, the best of 61") && !contains("optimum"));
  CHECK(results_in(folder / "a.db").size() == 61);
  const Choice choice = Predictor::load(folder / "a.ftm").predict({{"n", 64}});
  CHECK(describe(choice.configuration()) == "a=4 b=7 c=3");
  CHECK(choice.source() == Source::predicted);

  SECTION("the same command goes on, to the end of the table") {
    CHECK(json_of(Words{"collect"} + source + Words{"--search", "guided", "--measurements", "39"})["best"]
              .items()
              .at(0)["measured"]
              .integer() == 100);
    CHECK(json_of(Words{"collect"} + source + Words{"--measurements", "890"})["pairs"].integer() == 890);
    CHECK(json_of(Words{"collect"} + source + Words{"--search", "guided", "--measurements", "50"})["pairs"].integer() ==
          10);
    CHECK(results_in(folder / "a.db").size() == 1000);
  }
}

TEST_CASE("a search repeats itself for the same seed alone") {
  const Folder folder;
  const std::string table = imported_table(folder);
  const auto results_of = [&](const std::string& name, const char* seed) {
    json_of({"collect", "table", "--replay", table, "--db", folder / name, "--search", "guided", "--measurements", "30",
             "--seed", seed});
    return results_in(folder / name);
  };
  CHECK(results_of("a.db", "1") == results_of("b.db", "1"));
  CHECK(results_of("c.db", "2") != results_in(folder / "a.db"));
}

TEST_CASE("tune sweeps where its limit allows that, and a sweep that was cut short is not complete") {
  const Folder folder;
  const std::string recorded = ToyRecording{}.write(folder / "recorded.db");
  const Document tuned = json_of({"tune", toy_spec_file(), "--replay", recorded, "--db", folder / "a.db", "--out",
                                  folder / "a.ftm", "--measurements", "5000", "--budget", "10m", "--set", "steps=5"});
  CHECK(tuned["collected"]["search"].text() == "exhaustive");
  CHECK(tuned["collected"]["sweeps_done"].integer() == 20);
  CHECK(results_in(folder / "a.db") == results_in(recorded));

  const Document cut = json_of({"collect", toy_spec_file(), "--replay", recorded, "--db", folder / "b.db",
                                "--measurements", "7", "--devices", "0,1"});
  CHECK(cut["pairs"].integer() == 7);
  CHECK(json_of({"collect", toy_spec_file(), "--replay", folder / "b.db", "--db", folder / "c.db"})["sweeps_done"]
            .integer() == 0);
  CHECK_THAT(complaint_of({"collect", "conv1d", "--db", folder / "d.db", "--test", "--search", "guided"}),
             contains("complete sweeps"));
}

TEST_CASE("problems share the few binaries that a search compiles of a space too large to list") {
  const auto [problems, reached] = GENERATE(table<std::size_t, double>({{3, 1.4}, {200, 1.4}}));
  CompilingBackend backend(wide_spec("problem.size = { min = 2.0, max = 14.5 }"));
  std::vector<CollectTask> tasks;
  for (const ListedProblem& problem : sample_problems(backend.kernel(), backend.identity().device, problems, 0))
    tasks.push_back({problem});
  Store store = Store::in_memory();
  Collector collector(backend, store, {});
  const std::size_t pairs = problems < 10 ? 300 : 4000;
  Search search(collector, tasks, {.pairs = pairs}, nullptr, 0);
  CollectReport report;
  search.run({}, report);
  search.summarise(report);
  CHECK(report.pairs == pairs);
  CHECK(backend.surprises == 0);
  CHECK(backend.compiled.size() < pairs / (problems < 10 ? 2 : 5));
  std::vector<double> times;
  for (const CollectResult::Best& best : report.best) times.push_back(best.time_us);
  std::ranges::sort(times);
  CHECK(times.at(times.size() / 2) < reached);
  CHECK(std::ranges::none_of(report.best, &CollectResult::Best::is_optimum));
}

TEST_CASE("a search with a budget goes on without the binaries that compile too slowly") {
  const Folder folder;
  CompilingBackend backend(wide_spec("problem.size = [4]"));
  Store store = Store::write(folder / "a.db");
  Collector collector(backend, store, {});
  const std::vector<CollectTask> tasks = {{{{{4}}}}};
  const CollectLimits limits = CollectLimits::within(1h, 60);
  CollectReport report{{backend.identity().device}};
  Search(collector, tasks, limits, nullptr, 0).run(limits, report);
  CHECK(report.pairs == 60);
  CHECK(backend.surprises == 0);
}

TEST_CASE("the binaries that most problems want are compiled, and one for a problem of its own kind") {
  const auto visit_for = [](const std::vector<std::vector<BinaryKey>>& wishes) {
    Visit visit{nullptr, nullptr, {}, 2};
    for (const std::vector<BinaryKey>& missing : wishes) visit.wishes.push_back({{}, missing});
    return visit;
  };
  std::vector visits = {visit_for({{1}, {9}, {}}), visit_for({{2}, {9}, {}}), visit_for({{9}, {3}, {}}),
                        visit_for({{4, 5}, {6, 5}})};
  elect_binaries(visits, 3);
  CHECK(visits[0].wishes.at(0).missing == std::vector<BinaryKey>{9});
  CHECK(visits[2].wishes.at(1).missing.empty());
  REQUIRE(visits[3].wishes.size() == 1);
  CHECK(visits[3].wishes[0].missing == std::vector<BinaryKey>{4, 5});
}

TEST_CASE("a round is sized by what is left of a budget") {
  const CollectLimits limits = CollectLimits::within(800s, {});
  Pace pace(16, limits);
  CHECK(pace.next(limits, 0).binaries == 16);
  pace.compiled(16, 25);
  pace.measured(1000, 50);
  CHECK(pace.next(limits, 1000).binaries == 32);
  CHECK(pace.next(limits, 1000).pairs == Approx(1500).margin(100));
  CHECK(pace.next(CollectLimits::within(30s, {}), 1000).binaries == 0);
}

TEST_CASE("nothing is measured past a budget's last tenth, and what was measured gives a model") {
  const Folder folder;
  const std::string search = GENERATE("", "exhaustive");
  const std::string spec =
      search.empty() ? wide_spec("problem.size = [4]") : replaced(wide_spec("problem.size = [4]"), "% 2 == 0", "== 2");
  const auto start = std::chrono::steady_clock::now();
  std::size_t late_calls = 0;
  const Launcher launcher{.time_us = [&](const Candidate& candidate) {
    late_calls += seconds_since(start) > 2.2 ? 1 : 0;
    std::this_thread::sleep_for(search.empty() ? 2ms : 50us);
    return wide_time_us([&](const std::string& name) { return candidate[name]; }, 4);
  }};
  const tuner::TuneResult tuned = tuner::tune({.collect = {.kernel = folder.write("wide.toml", spec),
                                                           .budget = 2s,
                                                           .device = "l4",
                                                           .backend = {.launcher = launcher},
                                                           .search = search},
                                               .learn = {.set = {"steps=5"}}});
  CHECK(late_calls == 0);
  CHECK(tuned.collected.value().guided == search.empty());
  CHECK(Predictor::load(tuned.model).predict({{"size", 4}}).source() == Source::predicted);
}

}  // namespace foretune::testing
