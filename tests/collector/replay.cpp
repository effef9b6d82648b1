// The collector and the store, driven by recorded measurements instead of a GPU.

#include <bit>
#include <chrono>
#include <csignal>
#include <list>
#include <thread>

#include "datasets/store/store.hpp"
#include "predictor/base/random.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

struct Replay {
  explicit Replay(const ToyRecording& recording = {}) : recorded(recording.write(folder / "recorded.db")) {}

  Words collect(const std::string& name = "new.db") const {
    return {"collect", toy_spec_file(), "--db", folder / name, "--replay", recorded};
  }
  bool is_whole() const { return results_in(folder / "new.db") == results_in(recorded); }

  bool is_sound() const {
    std::string verdict;
    Database(folder / "new.db", Database::Access::write).query("PRAGMA integrity_check", {}, [&](const Row& row) {
      verdict += row.text(0);
    });
    return verdict == "ok";
  }

  Folder folder;
  std::string recorded;
};

}  // namespace

TEST_CASE("a sweep stores every valid configuration, and test problems twice") {
  const Replay replay({.tests = 4});
  CHECK(json_of(replay.collect())["sweeps_done"].integer() == 24);
  CHECK(replay.is_whole());
  const Document again = json_of(replay.collect());
  CHECK(again["pairs"].integer() == 0);
  CHECK(again["sweeps_found_complete"].integer() == 24);
}

TEST_CASE("a configuration that failed anywhere is never predicted") {
  const std::vector<Outcome> faults = {Outcome::crash,         Outcome::timeout,
                                       Outcome::out_of_bounds, Outcome::incomplete_output,
                                       Outcome::nan_output,    Outcome::compile_error};
  // These would win, were they not broken on the first problem.
  std::optional<Slot> first_rows;
  const Replay replay({.problems = 6, .measure = [&](const Evaluator& evaluator) {
                         const auto named = [&](const char* name) {
                           return evaluator.integer(evaluator.spec().scope.at(name));
                         };
                         if (!first_rows) first_rows = named("rows");
                         if (named("ROWS_PER_BLOCK") != 2 || named("VECTOR") != 1)
                           return Measurement{Outcome::ok, toy_time_us(evaluator), 1};
                         if (named("rows") != first_rows) return Measurement{Outcome::ok, 0.5, 1};
                         return Measurement{faults[std::countr_zero(static_cast<unsigned>(named("THREADS") / 32))]};
                       }});
  json_of(replay.collect());
  CHECK(replay.is_whole());

  const std::string model = replay.folder / "m.ftm";
  json_of({"train", toy_spec_file(), "--db", replay.folder / "new.db", "--out", model, "--holdout", "0", "--set",
           "steps=10"});
  const Choice choice = Predictor::load(model).predict({{"rows", 10}, {"cols", 9}}, {.top = 100});
  CHECK(choice.alternatives().size() + 1 == 18);
  CHECK(choice["ROWS_PER_BLOCK"] != 2);
  for (const Record& other : choice.alternatives()) CHECK(other[1].value != Value(2));
}

TEST_CASE("a collector that is killed a hundred times loses and doubles nothing") {
  const Replay replay({.problems = 400});
  Random random(1);
  std::int64_t committed = 0;
  int interrupted = 0;
  for (int kills = 0; kills < 100; ++kills) {
    Running collector(foretune_with(replay.collect()));
    std::this_thread::sleep_for(std::chrono::microseconds(random.between(1000, 70'000)));
    interrupted += collector.kill(kills % 10 == 0 ? SIGINT : SIGKILL).status != 0 ? 1 : 0;
    const std::int64_t now =
        Store::write(replay.folder / "new.db").database().integer("SELECT count(*) FROM measurements").value();
    REQUIRE(now >= committed);
    committed = now;
  }
  CHECK(interrupted > 10);
  json_of(replay.collect());
  CHECK(replay.is_sound());
  CHECK(replay.is_whole());
}

TEST_CASE("a full disk ends the sweep with an error, and it resumes later") {
  const Replay replay({.problems = 200});
  // A limit on the size of files fails writes as a full disk does.
  const Finished full =
      Running(Words{"sh", "-c", "trap '' XFSZ; ulimit -f 500; exec \"$@\"", "sh"} + foretune_with(replay.collect()))
          .wait();
  CHECK(full.status == 1);
  CHECK_THAT(full.err, contains("new.db"));
  CHECK(replay.is_sound());
  CHECK(json_of(replay.collect())["sweeps_found_complete"].integer() > 0);
  CHECK(replay.is_whole());
}

TEST_CASE("four collectors can share one database") {
  const Replay replay({.problems = 100});
  std::list<Running> collectors;
  for (int i = 0; i < 4; ++i) collectors.emplace_back(foretune_with(replay.collect()));
  for (Running& collector : collectors) CHECK(collector.wait().status == 0);
  CHECK(replay.is_sound());
  CHECK(replay.is_whole());
}

TEST_CASE("merged shards hold the same measurements as a single run") {
  const Replay replay({.problems = 40, .tests = 5});
  Words merge = {"merge", "--db", replay.folder / "new.db"};
  for (int shard = 0; shard < 3; ++shard) {
    CHECK(json_of(replay.collect(concat(shard, ".db")) + Words{"--shard", concat(shard, "/3")})["sweeps"].integer() <
          30);
    merge.push_back(replay.folder / concat(shard, ".db"));
  }
  json_of(merge);
  CHECK(replay.is_whole());
  CHECK(json_of(merge)["added"].integer() == 0);
}

TEST_CASE("several GPUs share a shard's problems, and store what one would") {
  const Replay replay({.problems = 40, .tests = 5});
  std::int64_t sweeps = 0;
  for (const char* shard : {"0/2", "1/2"})
    sweeps += json_of(replay.collect() + Words{"--devices", "0,1,2,3", "--shard", shard})["sweeps_done"].integer();
  CHECK(sweeps == 45);
  CHECK(replay.is_whole());
}

TEST_CASE("measurements of two sources never mix, and a changed source is reported") {
  const Folder folder;
  const std::string source = contents_of(source_file("tests/kernels/specs/row_sum.cu"));
  folder.write("row_sum.cu", source);
  const ToyRecording recording{.spec_file = folder.write("row_sum.toml", contents_of(toy_spec_file())), .problems = 1};
  recording.write(folder / "a.db");
  const Words train = {"train", recording.spec_file, "--db",  folder / "a.db",
                       "--out", folder / "m.ftm",    "--set", "steps=1"};
  CHECK(run(train).err.empty());
  folder.write("row_sum.cu", replaced(source, "sum += value", "sum += 2 * value"));
  CHECK_THAT(run(train).err, contains("changed"));
  json_of({"merge", recording.write(folder / "b.db"), "--db", folder / "a.db"});
  CHECK(Store::read(folder / "a.db").series("row_sum").size() == 2);
}

TEST_CASE("the collector's memory stays flat as the sweep grows") {
  const Replay replay({.problems = 2000});
  const auto peak = [&](const char* samples) {
    return json_of(replay.collect(concat(samples, ".db")) + Words{"--samples", samples})["peak_memory_bytes"].integer();
  };
  CHECK(peak("2000") - peak("200") < 6 << 20);
}

}  // namespace foretune::testing
