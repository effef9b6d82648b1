// tune --install, and the stand-in for a distant GPU.
#include <cstdlib>
#include <filesystem>

#include "foretune/runner.hpp"
#include "kernels/installed_models.hpp"
#include "kernels/launch/stand_in.hpp"
#include "kernels/models.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// A spec with a model beside it, and a user who has installed nothing.
struct Machine {
  Machine() {
    ::setenv("FORETUNE_MODELS", (folder / "models").c_str(), 1);
    folder.write("row_sum.cu", contents_of(source_file("tests/kernels/specs/row_sum.cu")));
    json_of({"train", spec, "--db", usual, "--out", folder / "row_sum.ftm", "--holdout", "0"});
  }
  ~Machine() { ::setenv("FORETUNE_MODELS", "", 1); }

  std::string recording(const std::string& name, const std::string& device, double cost_of_threads) const {
    const auto measure = [=](const Evaluator& evaluator) {
      const double threads = evaluator.real(evaluator.spec().scope.at("THREADS"));
      return Measurement{Outcome::ok, toy_time_us(evaluator) * (1 + threads * cost_of_threads), 1};
    };
    return ToyRecording{.device = device, .problems = 100, .measure = measure}.write(folder / name);
  }
  std::string answering_for(const std::string& device) const {
    return json_of({"predict", spec, "rows=100", "cols=1000", "--device", device})["model_device"].text();
  }

  Folder folder;
  std::string spec = folder.write("row_sum.toml", contents_of(toy_spec_file()));
  std::string usual = recording("h100.db", "h100", 0);
};

}  // namespace

TEST_CASE("an installed model answers for its GPU until it is removed") {
  const Machine machine;
  CHECK(machine.answering_for("l4") == "NVIDIA H100 80GB HBM3");
  const Document tuned = json_of(
      {"tune", machine.spec, "--install", "--replay", machine.recording("l4.db", "l4", 0.01), "--measurements", "900"});
  CHECK(tuned["install"]["speedup"].real() > 1.1);
  CHECK(machine.answering_for("l4") == "NVIDIA L4");
  CHECK(machine.answering_for("h100") == "NVIDIA H100 80GB HBM3");

  const Document listed = json_of({"installed"});
  REQUIRE(listed["models"].items().size() == 1);
  CHECK(listed["models"].items()[0]["file"].text() == tuned["install"]["file"].text());

  SECTION("a program needs only the spec") {
    std::filesystem::remove(machine.folder / "row_sum.ftm");
    CHECK(refusal([&] { Runner::load(machine.spec); }).empty());
    json_of({"uninstall", "row_sum"});
    CHECK_THAT(refusal([&] { Runner::load(machine.spec); }), contains("has no model yet"));
  }
  SECTION("removing it keeps its measurements") {
    CHECK_THAT(complaint_of({"uninstall", "row_sum", "--device", "a100"}), contains("no model"));
    json_of({"uninstall", machine.spec, "--device", "l4"});
    CHECK(machine.answering_for("l4") == "NVIDIA H100 80GB HBM3");
    CHECK(std::filesystem::exists(tuned["db"].text()));
  }
  SECTION("a damaged one is passed over, and named") {
    machine.folder.write("models/row_sum/l4.ftm", "FTMODEL\n");
    const Finished predicted = run({"predict", machine.spec, "rows=100", "cols=1000", "--device", "l4"});
    CHECK(predicted.status == 0);
    CHECK_THAT(predicted.err, contains("l4.ftm is not used"));
    CHECK_THAT(run({"installed"}).out, contains("not used"));
  }
  SECTION("so is one whose spec has changed") {
    machine.folder.write("row_sum.toml", replaced(contents_of(toy_spec_file()), "THREADS / 8", "THREADS / 4"));
    CHECK_THAT(run({"installed", machine.spec}).out, contains("launched differently"));
    CHECK_THAT(refusal([&] { Runner::load(machine.spec); }), contains("no longer matches"));
  }
}

TEST_CASE("a model that measures slower than the one in use is not installed") {
  const Machine machine;
  const std::string misled = machine.folder / "misled.ftm";
  json_of(
      {"train", machine.spec, "--db", machine.recording("odd.db", "h100", 1), "--out", misled, "--set", "steps=100"});
  const Document tuned = json_of({"tune", machine.spec, "--install", "--from", misled, "--replay", machine.usual,
                                  "--measurements", "10", "--set", "steps=1"});
  CHECK(tuned["install"]["speedup"].real() < 1);
  CHECK(tuned["install"]["file"].is(Document::Type::null));
  CHECK(json_of({"installed"})["models"].items().empty());
}

TEST_CASE("an installed model of a built-in kernel replaces the shipped one for its GPU alone") {
  const Folder folder;
  ::setenv("FORETUNE_MODELS", (folder / "models").c_str(), 1);
  const std::filesystem::path path = installed_path("conv1d", Device::named("h100"));
  std::filesystem::create_directories(path.parent_path());
  json_of({"train", "conv1d", "--device", "h100", "--out", path, "--seed", "77", "--set", "steps=5"});
  const auto seed_on = [](const char* device) {
    return builtin_predictor("conv1d", Device::named(device)).model().provenance["settings"]["seed"].integer();
  };
  CHECK(seed_on("h100") == 77);
  CHECK(seed_on("h200") != 77);
  ::setenv("FORETUNE_MODELS", "", 1);
}

TEST_CASE("a GPU with no wgmma starts from a stand-in's model rather than Hopper's") {
  const auto model_of = [](const Device& device) {
    auto model = untrained_model(toy_spec());
    model->devices = {device};
    return model;
  };
  const Device h100 = Device::named("h100");
  const Models models = {model_of(h100), model_of(StandIn::parse("32").part_of(h100))};
  for (const Device& device : Device::known())
    CHECK((closest_model(models, device) == models.front()) == (device.architecture == 90));
}

TEST_CASE("a stand-in has the limits that were asked for, and only those that the card can imitate") {
  const Device part = StandIn::parse("96,163").part_of(Device::named("h200"));
  CHECK(part.multiprocessors == 96);
  CHECK(part.shared_bytes_per_multiprocessor == Device::named("a100").shared_bytes_per_multiprocessor);
  CHECK(!part.same_hardware(Device::named("h200")));
  for (const char* text : {"0", "30", "32,100", "32,99,1", "many"})
    CHECK_THAT(refusal([&] { StandIn::parse(text); }), contains("multiple of 8"));
  CHECK_THAT(refusal([] { StandIn::parse("32").part_of(Device::named("a100")); }), contains("Hopper"));
  CHECK_THAT(refusal([] { StandIn::parse("136").part_of(Device::named("h100")); }), contains("136"));
}

}  // namespace foretune::testing
