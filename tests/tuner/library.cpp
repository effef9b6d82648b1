// The tuner as a C++ program calls it.

#include <algorithm>
#include <map>
#include <set>

#include "datasets/store/store.hpp"
#include "foretune/tuner.hpp"
#include "kernels/launch/function.hpp"
#include "tests/support/gpu.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// A spec with no source: a library that takes a tile size.
constexpr const char* library_spec = R"(name = "library"
  problem.size = { min = 16, max = 65536 }
  parameters.TILE = [16, 64, 256, 1024, 4096]
  default.TILE = 16
  arguments.x = { type = "fp32", size = "size" }
  arguments.y = { type = "fp32", size = "size", role = "out" })";

double library_time_us(const Candidate& candidate) {
  return static_cast<double>(candidate["size"]) / static_cast<double>(candidate["TILE"]) +
         static_cast<double>(candidate["TILE"]) / 16;
}

std::map<std::string, std::size_t> outcomes_in(const std::string& database) {
  std::map<std::string, std::size_t> outcomes;
  Store::read(database).database().query("SELECT outcome FROM results", {},
                                         [&](const Row& row) { ++outcomes[std::string(row.text(0))]; });
  return outcomes;
}

}  // namespace

TEST_CASE("a caller's own timings are collected, learnt and compared") {
  const Folder folder;
  const Launcher launcher{.time_us = [](const Candidate& candidate) {
    if (candidate["TILE"] == 4096) throw std::runtime_error("the library refuses this tile");
    return library_time_us(candidate);
  }};
  std::set<std::string> steps;
  std::string notes;
  const tuner::TuneResult tuned = tuner::tune({.collect = {.kernel = folder.write("library.toml", library_spec),
                                                           .samples = 100,
                                                           .device = "l4",
                                                           .backend = {.launcher = launcher}},
                                               .learn = {.set = {"steps=300"}}},
                                              {[&](const Progress& progress) { steps.insert(progress.step); },
                                               [&](const std::string& note) { notes += note; }});
  CHECK(steps == std::set<std::string>{"collecting", "training"});
  CHECK_THAT(notes, contains("2 × launch_error") && contains("the library refuses this tile"));
  CHECK(outcomes_in(tuned.db) == std::map<std::string, std::size_t>{{"launch_error", 2}, {"skipped", 98}, {"ok", 400}});
  CHECK(tuned.comparison.value().model.shares->geomean > tuned.comparison->best_fixed.value().shares->geomean);
  const Predictor predictor = Predictor::load(folder / "library.ftm");
  CHECK(predictor.device().short_name() == "l4");
  CHECK(predictor.predict({{"size", 60'000}})["TILE"] == 1024);
}

TEST_CASE("measurements of two versions of a caller's code never mix") {
  const Folder folder;
  const auto pairs_of = [&](const std::string& version) {
    return tuner::collect({.kernel = folder.write("library.toml", library_spec),
                           .db = folder / "a.db",
                           .problems = {.records = {{{"size", 99}}}},
                           .device = "my card",
                           .backend = {.launcher = Launcher{.time_us = library_time_us, .version = version}}})
        .pairs;
  };
  CHECK(pairs_of("1") == 5);
  CHECK(pairs_of("1") == 0);
  CHECK(pairs_of("2") == 5);
}

TEST_CASE("a cancelled collection keeps its sweeps and resumes, and a cancelled training keeps the old model") {
  const Folder folder;
  const tuner::CollectOptions options{.kernel = toy_spec_file(),
                                      .db = folder / "a.db",
                                      .backend = {.replay = ToyRecording{}.write(folder / "recorded.db")}};
  int sweeps = 0;
  CHECK_THROWS_AS(tuner::collect(options, {.cancelled = [&] { return ++sweeps == 7; }}), Cancelled);
  CHECK(tuner::collect(options).sweeps_found_complete == 7);
  CHECK(results_in(options.db) == results_in(options.backend.replay));

  const std::string model = folder.write("m.ftm", "the old model");
  bool has_begun = false;
  CHECK_THROWS_AS(
      tuner::train({.kernel = options.kernel, .db = options.db, .out = model, .learn = {.set = {"steps=1000000"}}},
                   {.progress = [&](const Progress&) { has_begun = true; }, .cancelled = [&] { return has_begun; }}),
      Cancelled);
  CHECK(contents_of(model) == "the old model");
}

TEST_CASE("a program's bad options are refused as the command's are") {
  CHECK_THAT(refusal([] { tuner::collect({.kernel = "conv2d"}); }), contains("db is required"));
  CHECK_THAT(refusal([] { tuner::compare({.kernel = "conv2d", .only = "tests"}); }), contains("'test'"));
  CHECK_THAT(
      refusal([] { tuner::collect({.kernel = "conv2d", .db = "unused.db", .backend = {.launcher = Launcher{}}}); }),
      contains("time_us"));
}

TEST_CASE("a caller's launches are verified and timed", "[gpu]") {
  require_gpu();
  const Folder folder;
  // A copy, in pieces of one tile. The largest tile forgets the last element, and the next one spoils the input.
  const auto copy = [](const Candidate& candidate) {
    const CUdeviceptr from = address_of(candidate.buffer("x"));
    const std::int64_t size = candidate["size"] - (candidate["TILE"] == 4096 ? 1 : 0);
    for (std::int64_t done = 0; done < size; done += candidate["TILE"])
      cuda().cuMemcpyAsync(address_of(candidate.buffer("y")) + 4 * done, from + 4 * done,
                           4 * std::min(candidate["TILE"], size - done), nullptr);
    if (candidate["TILE"] == 1024) fill_bytes(from, 0, 4, nullptr);
  };
  tuner::collect({.kernel = folder.write("library.toml", library_spec),
                  .db = folder / "a.db",
                  .problems = {.records = {{{"size", 2000}}}},
                  .backend = {.launcher = Launcher{.launch = copy}}});
  CHECK(outcomes_in(folder / "a.db") ==
        std::map<std::string, std::size_t>{{"incomplete_output", 1}, {"ok", 3}, {"out_of_bounds", 1}});
  CHECK(Store::read(folder / "a.db")
            .database()
            .integer("SELECT json_extract(parameters, '$.TILE') FROM results WHERE outcome = 'ok' ORDER BY time_us") ==
        256);
}

}  // namespace foretune::testing
