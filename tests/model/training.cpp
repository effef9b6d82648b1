#include <csignal>
#include <thread>

#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

struct Training {
  explicit Training(const ToyRecording& recording) : database(recording.write(folder / "a.db")) {}

  Words train(const std::string& name, int steps) const {
    return {"train", toy_spec_file(), "--db", database, "--out", folder / name, "--set", concat("steps=", steps)};
  }
  Document compare(const std::string& name) const {
    return json_of({"compare", toy_spec_file(), "--db", database, "--model", folder / name});
  }

  Folder folder;
  std::string database;
};

}  // namespace

TEST_CASE("a trained model beats both baselines on problems that it never saw") {
  const Training training({.problems = 500});
  const Document trained = json_of(training.train("m.ftm", 2000));
  const Document scores = training.compare("m.ftm");
  CHECK(scores["problems"].integer() == trained["held_out"].integer());
  CHECK(scores["problems"].integer() > 50);
  const double share = scores["model"]["geomean"].real();
  CHECK(share > 0.99);
  CHECK(share > scores["nearest"]["geomean"].real());
  CHECK(share > scores["best_fixed"]["geomean"].real() + 0.05);
  CHECK(scores["remeasured"].is(Document::Type::null));

  INFO("the predictor's own code and LibTorch choose alike");
  const Document latency = json_of({"latency", toy_spec_file(), "--model", training.folder / "m.ftm"});
  CHECK(latency["agreement"].real() > 0.99);
  CHECK(latency["new_problem_us"].real() < latency["libtorch_us"].real());

  INFO("training goes on from an earlier model");
  json_of(training.train("more.ftm", 5) + Words{"--from", training.folder / "m.ftm", "--set", "learning_rate=1e-5"});
  CHECK(training.compare("more.ftm")["model"]["geomean"].real() == Approx(share).margin(0.003));

  INFO("with no shortlists the decoder proposes, alike in the predictor and in LibTorch");
  json_of(training.train("beam.ftm", 5) + Words{"--from", training.folder / "m.ftm", "--set", "learning_rate=1e-5",
                                                "--set", "shortlist=0", "--set", "beam=2"});
  CHECK(training.compare("beam.ftm")["model"]["geomean"].real() > 0.98);
  CHECK(json_of({"latency", toy_spec_file(), "--model", training.folder / "beam.ftm"})["agreement"].real() > 0.99);
}

TEST_CASE("a table of winners alone trains a model") {
  const Folder folder;
  std::string rows = "rows,cols,tile,unroll\n";
  for (int i = 0; i < 300; ++i) {
    const int cols = 8 + i * 37 % 301;
    rows += concat(16 + i * i, ',', cols, ',', i < 100 ? 16 : 64, ',', cols % 2 == 0 ? 2 : 1, '\n');
  }
  json_of({"import", folder.write("won.csv", rows), "--db", folder / "a.db", "--kernel", "won", "--device", "l4",
           "--problem", "rows,cols", "--parameters", "tile,unroll"});
  json_of({"train", "won", "--db", folder / "a.db", "--out", folder / "m.ftm", "--set", "steps=100"});
  const Document scores = json_of({"compare", "won", "--db", folder / "a.db", "--model", folder / "m.ftm"});
  CHECK(scores["model"]["exact"].real() > 0.93);
  CHECK(scores["model"]["exact"].real() > scores["nearest"]["exact"].real());
}

TEST_CASE("of the shipped measurements, one device's are learnt") {
  const Folder folder;
  json_of({"train", "conv1d", "--out", folder / "m.ftm", "--set", "steps=5", "--set", "imagined=1"});
  CHECK(read_model(folder / "m.ftm")->devices.size() == 1);
}

TEST_CASE("the same seed gives the same model, and the split does not depend on it") {
  const Training training({.problems = 60});
  json_of(training.train("a.ftm", 50));
  json_of(training.train("b.ftm", 50));
  json_of(training.train("c.ftm", 50) + Words{"--seed", "1"});
  CHECK(contents_of(training.folder / "a.ftm") == contents_of(training.folder / "b.ftm"));
  CHECK(contents_of(training.folder / "a.ftm") != contents_of(training.folder / "c.ftm"));
  CHECK(read_model(training.folder / "a.ftm")->trained_groups == read_model(training.folder / "c.ftm")->trained_groups);
}

TEST_CASE("test problems are never trained on, and their second sweep is scored") {
  const Training training({.problems = 60, .tests = 10});
  json_of(training.train("m.ftm", 20) + Words{"--holdout", "0"});
  const Document scores = json_of(
      {"compare", toy_spec_file(), "--db", training.database, "--model", training.folder / "m.ftm", "--only", "test"});
  CHECK(scores["problems"].integer() == 10);
  CHECK(scores["remeasured"]["geomean"].real() == 1);
}

TEST_CASE("a training that is killed while it writes its model leaves the old one intact") {
  const Training training({.problems = 30});
  json_of(training.train("m.ftm", 10));
  const std::string before = contents_of(training.folder / "m.ftm");
  // A limit on the size of files kills the process in the middle of the write.
  const Finished killed = Running(Words{"sh", "-c", "ulimit -c 0; ulimit -f 4; exec \"$@\"", "sh"} +
                                  foretune_with(training.train("m.ftm", 20)))
                              .wait();
  CHECK_THAT(killed.err, contains(concat("signal ", SIGXFSZ)));
  CHECK(contents_of(training.folder / "m.ftm") == before);
}

TEST_CASE("bad training input is refused, and nothing is damaged") {
  const Training training({});
  const std::string before = contents_of(training.database);
  CHECK_THAT(complaint_of(training.train("a.db", 10)), contains("not written over"));
  CHECK_THAT(complaint_of(training.train("no/folder.ftm", 10)), contains("folder.ftm"));
  CHECK_THAT(complaint_of(training.train("m.ftm", 10) + Words{"--holdout", "1.5"}), contains("--holdout"));
  CHECK_THAT(complaint_of(training.train("m.ftm", 10) + Words{"--set", "bean=4"}), contains("'beam'"));
  CHECK_THAT(complaint_of(training.train("m.ftm", 10) + Words{"--device", "a100"}), contains("h100"));
  CHECK(contents_of(training.database) == before);
  CHECK_FALSE(std::filesystem::exists(training.folder / "m.ftm"));
}

TEST_CASE("tune collects, trains and compares in one go") {
  const Training training({.problems = 60});
  const Document scores =
      json_of({"tune", toy_spec_file(), "--replay", training.database, "--db", training.folder / "new.db", "--out",
               training.folder / "m.ftm", "--set", "steps=200"});
  CHECK(scores["model"]["geomean"].real() > 0.9);
  CHECK(Predictor::load(training.folder / "m.ftm").kernel() == "row_sum");
}

}  // namespace foretune::testing
