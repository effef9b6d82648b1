// Moving a model to another GPU, checking that it still holds, and capping its binaries.
#include "datasets/store/store.hpp"
#include "datasets/text/json.hpp"
#include "kernels/kernel.hpp"
#include "predictor/staleness.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// A GPU on which large blocks and vector loads cost more.
Measurement on_other_gpu(const Evaluator& evaluator) {
  const auto named = [&](const char* name) { return evaluator.real(evaluator.spec().scope.at(name)); };
  return {Outcome::ok, toy_time_us(evaluator) * (1 + named("THREADS") / 500) * (named("VECTOR") == 4 ? 1.6 : 1), 1};
}

struct Trained {
  explicit Trained(const Words& options = {})
      : report(json_of(Words{"train", toy_spec_file(), "--db", database, "--out", model, "--set", "steps=600"} +
                       options)) {}

  Folder folder;
  std::string database = ToyRecording{.problems = 200}.write(folder / "a.db");
  std::string model = folder / "a.ftm";
  Document report;
};

}  // namespace

TEST_CASE("a tenth of the measurements moves a model to another GPU") {
  const Trained first;
  const std::string other =
      ToyRecording{.device = "l4", .problems = 200, .measure = on_other_gpu}.write(first.folder / "l4.db");
  const std::int64_t tenth = Store::read(other).database().integer("SELECT count(*) FROM measurements").value() / 10;
  const double before =
      json_of({"compare", toy_spec_file(), "--db", other, "--model", first.model})["model"]["geomean"].real();
  const Document after = json_of({"tune", toy_spec_file(), "--from", first.model, "--replay", other, "--measurements",
                                  concat(tenth), "--db", first.folder / "new.db", "--out", first.folder / "new.ftm"});
  CHECK(before < 0.9);
  CHECK(1 - after["model"]["geomean"].real() < (1 - before) / 3);
  const Store store = Store::read(first.folder / "new.db");
  CHECK(store.database().integer("SELECT count(*) FROM measurements") < tenth * 11 / 10);
  CHECK(store.database().integer("SELECT count(*) FROM sweeps WHERE is_complete") < 10);
}

TEST_CASE("each device's part of a model answers as the whole model does there") {
  const Folder folder;
  const std::string database = ToyRecording{.problems = 100}.write(folder / "a.db");
  ToyRecording{.device = "l4", .problems = 100, .measure = on_other_gpu}.write(database);
  const std::string whole = folder / "whole.ftm";
  json_of({"train", toy_spec_file(), "--db", database, "--out", whole, "--set=steps=300", "--set=shortlist=8"});
  std::vector<std::vector<Record>> answers;
  for (const char* name : {"h100", "l4"}) {
    const std::string part = folder / concat(name, ".ftm");
    json_of({"export", toy_spec_file(), "--model", whole, "--device", name, "--format", "model", "--out", part});
    REQUIRE(read_model(part)->devices == std::vector{Device::named(name)});
    const Predictor alone(read_model(part), {});
    const Predictor together(read_model(whole), Device::named(name));
    answers.emplace_back();
    for (std::int64_t rows = 1; rows < 20'000; rows = 3 * rows + 1) {
      for (std::int64_t cols = 12; cols < 8192; cols *= 3) {
        const Record problem = {{"rows", rows}, {"cols", cols}};
        for (const PredictOptions& options : {PredictOptions{}, PredictOptions{.beam = 1}})
          REQUIRE(alone.predict(problem, options).configuration() ==
                  together.predict(problem, options).configuration());
        answers.back().push_back(alone.predict(problem).configuration());
      }
    }
  }
  CHECK(answers[0] != answers[1]);
}

TEST_CASE("a model that moves to a close GPU forgets nothing") {
  const Folder folder;
  const std::string earlier = source_file("kernels/conv1d/h200.ftm");
  const auto share_of = [](const std::string& model) {
    return json_of({"compare", "conv1d", "--device", "h100", "--only", "test", "--model", model})["model"]["geomean"]
        .real();
  };
  const auto gain_from = [&](const Words& budget) {
    json_of(Words{"tune", "conv1d", "--from", earlier, "--replay",
                  source_file("datasets/shipped/conv1d/measurements.ftd"), "--device", "h100", "--db",
                  folder / "new.db", "--out", folder / "new.ftm"} +
            budget);
    return share_of(folder / "new.ftm") - share_of(earlier);
  };
  SECTION("a twentieth of the measurements improves it") { CHECK(gain_from({"--measurements", "1100"}) > 0); }
  SECTION("two problems do no harm") {
    CHECK(gain_from({"--samples", "2", "--holdout", "0"}) > -0.003);
    CHECK(read_model(folder / "new.ftm")->shortlists.vertices.empty());
  }
}

TEST_CASE("what an earlier model verified outlives an edit of the spec, unless that changes the launches") {
  const Trained first;
  first.folder.write("row_sum.cu", contents_of(source_file("tests/kernels/specs/row_sum.cu")));
  const auto scalar_only = [](const Evaluator& evaluator) {
    return evaluator.integer(evaluator.spec().scope.at("VECTOR")) == 1
               ? Measurement{Outcome::ok, toy_time_us(evaluator), 1}
               : Measurement{Outcome::does_not_fit};
  };
  const auto configurations_after = [&](const std::string& name, const std::string& from, const std::string& to) {
    const std::string spec = first.folder.write(name + ".toml", replaced(contents_of(toy_spec_file()), from, to));
    const std::string database =
        ToyRecording{.spec_file = spec, .problems = 3, .measure = scalar_only}.write(first.folder / (name + ".db"));
    const std::string model = first.folder / (name + ".ftm");
    json_of({"train", spec, "--db", database, "--from", first.model, "--out", model, "--set", "steps=20"});
    return read_model(model)->configurations.size();
  };
  const std::size_t all = read_model(first.model)->configurations.size();
  CHECK(configurations_after("rule", "[rules]", "[rules]\n\"not too many\" = \"rows < 1 << 30\"") == all);
  CHECK(configurations_after("launch", "THREADS / 8", "THREADS / 4") == all / 3);
}

TEST_CASE("an edit is noticed that changes only the launches of a configuration that few problems allow") {
  const Folder folder;
  folder.write("row_sum.cu", contents_of(source_file("tests/kernels/specs/row_sum.cu")));
  const std::string text =
      replaced(contents_of(toy_spec_file()), "[rules]", "[rules]\nrare = \"THREADS < 1024 || rows % 61 == 5\"");
  const std::string spec = folder.write("rare.toml", text);
  const std::string database = ToyRecording{.spec_file = spec, .problems = 200}.write(folder / "rare.db");
  json_of({"train", spec, "--db", database, "--out", folder / "rare.ftm", "--holdout", "0", "--set", "steps=5"});

  const Kernel edited =
      Kernel::read(folder.write("edited.toml", replaced(text, "THREADS / 8", "THREADS / 8 + THREADS / 1024")));
  CHECK_THAT(why_stale(*read_model(folder / "rare.ftm"), *edited.spec).value_or(""),
             contains("THREADS=1024") && contains("launched differently"));
}

TEST_CASE("recheck says whether a model still holds") {
  const Trained trained;
  const Words command = {"recheck", toy_spec_file(), "--db", trained.database, "--model", trained.model, "--replay"};
  const Document same = json_of(command + Words{trained.database});
  CHECK(same["holds"].boolean());
  CHECK(same["time_ratio"].real() == Approx(1));
  const Finished changed =
      run(command + Words{ToyRecording{.problems = 200, .measure = on_other_gpu}.write(trained.folder / "b.db")});
  CHECK(changed.status == 1);
  CHECK_THAT(changed.out, contains("no longer holds"));
}

TEST_CASE("a capped model asks for no more binaries than its cap, and says what that costs") {
  const Trained trained({"--max-binaries", "3"});
  CHECK(read_model(trained.model)->configurations.size() == 3);
  const Document& cost = trained.report["cap"]["held_out"];
  CHECK(cost["uncovered"].integer() == 0);
  const Document scores = json_of({"compare", toy_spec_file(), "--db", trained.database, "--model", trained.model});
  CHECK(scores["model"]["geomean"].real() <= cost["share"].real() + 1e-6);
  CHECK(scores["model"]["geomean"].real() > scores["best_fixed"]["geomean"].real());
  const double reachable = trained.report["cap"]["training"]["share"].real();
  REQUIRE(reachable < 0.99);
  CHECK(scores["expected"]["mean_expected_share"].real() <= reachable + 1e-6);
}

TEST_CASE("a cap can be spent on a program's own problems") {
  const Trained whole;
  const std::string list = whole.folder.write("list.txt", "rows=70 cols=9001\n");
  const Trained capped({"--max-binaries", "1", "--problems", list, "--from", whole.model});
  const auto answer = [&](const Trained& trained) {
    return to_json(json_of({"predict", toy_spec_file(), "--model", trained.model, "--problems", list})["config"]);
  };
  CHECK(read_model(capped.model)->configurations.size() == 1);
  CHECK(answer(capped) == answer(whole));
}

TEST_CASE("each part of a model can be scored alone") {
  const auto share = [](const Words& options) {
    return json_of(Words{"compare", "conv1d", "--device", "h200"} + options)["model"]["geomean"].real();
  };
  for (const char* part : {"decoder", "scorer"}) CHECK(share({"--without", part}) > 0.97);
  CHECK(share({"--without", "scorer"}) != share({}));
}

TEST_CASE("the expected share is near the true one") {
  const Trained trained;
  const Document expected =
      json_of({"compare", toy_spec_file(), "--db", trained.database, "--model", trained.model})["expected"];
  CHECK(expected["mean_expected_share"].real() < 1);
  CHECK(expected["mean_expected_share"].real() == Approx(expected["mean_share"].real()).margin(0.02));
}

TEST_CASE("the top few are timed once, and the winner is remembered") {
  const Predictor predictor(untrained_model(toy_spec()), {});
  const std::vector<Field> problem = {{"rows", 300}, {"cols", 512}};
  const Record third = predictor.predict(problem, {.top = 4}).alternatives().at(1);
  CHECK(predictor.predict(problem).configuration() != third);
  int timed = 0;
  const auto time = [&](const Choice& choice) {
    return ++timed == 1 ? -1.0 : choice.configuration() == third ? 1.0 : 2.0;
  };
  CHECK(predictor.try_top(problem, {.top = 4}, time).configuration() == third);
  predictor.try_top(problem, {.top = 4}, time);
  CHECK(timed == 4);
  CHECK(predictor.predict(problem).configuration() == third);
  CHECK(predictor.predict({{"cols", 512}, {"rows", 300}}).source() == Source::measured);
}

}  // namespace foretune::testing
