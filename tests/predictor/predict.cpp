#include <thread>

#include "predictor/base/random.hpp"
#include "predictor/decoder.hpp"
#include "predictor/field_cache.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/spec/fingerprint.hpp"
#include "predictor/toml/read_spec.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

std::shared_ptr<Model> toy_model_with(const std::string& from, const std::string& to) {
  return untrained_model(parse_spec(replaced(contents_of(toy_spec_file()), from, to), "row_sum.toml"));
}

}  // namespace

TEST_CASE("a choice holds the configuration and the launch that follows from it") {
  const Choice choice = Predictor(untrained_model(toy_spec()), {}).predict({{"rows", 1001}, {"cols", 64}});
  CHECK(choice.block == Dim3{static_cast<std::uint32_t>(choice["THREADS"])});
  CHECK(choice.grid.x == (1000 + choice["ROWS_PER_BLOCK"]) / choice["ROWS_PER_BLOCK"]);
  CHECK(choice.shared_bytes == choice["ROWS_PER_BLOCK"] * choice["THREADS"] / 8);
  CHECK(choice.source() == Source::predicted);
  CHECK_THAT(refusal([&] { choice["THREAD"]; }), contains("THREADS"));
}

TEST_CASE("a cached answer is not reused for a shape that breaks its alignment rule") {
  const auto model = untrained_model(toy_spec());
  model->winners[0][problem_hash(*model->spec, {{64, 128}})] = {0, 0, 2};
  const Predictor predictor(model, {});
  REQUIRE(predictor.predict({{"rows", 64}, {"cols", 128}})["VECTOR"] == 4);
  CHECK(predictor.predict({{"rows", 64}, {"cols", 128}}).source() == Source::measured);
  CHECK(predictor.predict({{"rows", 64}, {"cols", 126}})["VECTOR"] != 4);
  CHECK(predictor.predict({{"cols", 64}, {"rows", 128}}).source() == Source::predicted);
  CHECK(Predictor(model, Device::named("l4")).predict({{"rows", 64}, {"cols", 128}}).source() == Source::predicted);
}

TEST_CASE("a malformed problem is refused with the cause") {
  const Predictor predictor(untrained_model(toy_spec()), {});
  CHECK_THAT(refusal([&] { predictor.predict({{"rows", 4}}); }), contains("cols"));
  CHECK_THAT(refusal([&] { predictor.predict({{"rows", 4}, {"colls", 8}}); }), contains("'cols'"));
  CHECK_THAT(refusal([&] { predictor.predict({{"rows", 0}, {"cols", 8}}); }), contains("positive"));
  CHECK_THAT(refusal([&] { predictor.predict({{"rows", 4.5}, {"cols", 8}}); }), contains("integer"));
  CHECK_THAT(refusal([&] { predictor.predict({{"rows", 4}, {"rows", 4}, {"cols", 8}}); }), contains("twice"));
}

TEST_CASE("when nothing fits, the limit of the device that was asked for is named") {
  const auto model = toy_model_with("ROWS_PER_BLOCK * THREADS / 8", "2 * cols * ROWS_PER_BLOCK");
  CHECK(Predictor(model, Device::named("h100")).predict({{"rows", 8}, {"cols", 70'000}})["ROWS_PER_BLOCK"] == 1);
  CHECK_THAT(refusal([&] {
               Predictor(model, Device::named("l4")).predict({{"rows", 8}, {"cols", 70'000}});
             }),
             contains("NVIDIA L4") && contains("needs 140,000 bytes of shared memory; the device allows 101,376"));
}

TEST_CASE("a binary's recorded registers join the mask") {
  const auto model = untrained_model(toy_spec());
  model->resources[90].assign(model->configurations.size(), {{0, 200, 0}});
  const Choice choice = Predictor(model, {}).predict({{"rows", 8}, {"cols", 64}}, {.top = 100});
  CHECK(choice.alternatives().size() + 1 == 4 * 4 * 3);
  for (const Record& other : choice.alternatives()) CHECK(other[0].value.integer() <= 256);
}

TEST_CASE("the caller's limits join the mask") {
  const std::string with_workspace =
      replaced(contents_of(toy_spec_file()), "rows = \"int32\"",
               "spare = { type = 'fp32', size = '1024 / THREADS * 64', role = 'workspace' }\nrows = 'int32'");
  const auto spec = parse_spec("deterministic = 'ROWS_PER_BLOCK == 2'\n" + with_workspace, "row_sum.toml");
  const Predictor predictor(untrained_model(spec, GENERATE(true, false)), {});
  const Record problem = {{"rows", 64}, {"cols", 128}};
  CHECK(predictor.predict(problem, {.max_workspace_bytes = 256})["THREADS"] == 1024);
  CHECK(predictor.predict(problem, {.max_workspace_bytes = 256}).workspace_bytes() == 256);
  CHECK(predictor.predict(problem, {.deterministic = true})["ROWS_PER_BLOCK"] == 2);
  for (const int vector : {1, 2, 4})
    CHECK(predictor.predict(problem, {.pinned = {{"VECTOR", vector}}})["VECTOR"] == vector);
  CHECK_THAT(refusal([&] { predictor.predict(problem, {.max_workspace_bytes = 100}); }), contains("workspace"));
  CHECK_THAT(refusal([&] { predictor.predict(problem, {.pinned = {{"VECTOR", 3}}}); }), contains("VECTOR"));
}

TEST_CASE("prepared parameters are chosen once, for a whole range of batches") {
  std::string text = replaced(contents_of(toy_spec_file()), "THREADS = [32, 64, 128, 256, 512, 1024]",
                              "THREADS = { values = [32, 64, 128], prepared = true }");
  text =
      replaced(text, "[rules]", "[rules]\nsmall = 'THREADS != 128 || rows > 9'\nlarge = 'THREADS != 32 || rows < 900'");
  const Predictor predictor(untrained_model(parse_spec(text, "row_sum.toml")), {});
  CHECK(predictor.choose_prepared({{"cols", 64}}, 1, 1000) == Record{{"THREADS", 64}});
}

TEST_CASE("the default answers when no known configuration fits, unless it has failed") {
  const auto model = untrained_model(toy_spec());
  std::erase_if(model->configurations, [](const Configuration& configuration) { return configuration[2] == 0; });
  const Choice choice = Predictor(model, {}).predict({{"rows", 8}, {"cols", 9}});
  CHECK(choice.source() == Source::fallback);
  CHECK(describe(choice.configuration()) == "THREADS=128 ROWS_PER_BLOCK=1 VECTOR=1");
  model->default_is_sound = false;
  CHECK_THAT(refusal([&] { Predictor(model, {}).predict({{"rows", 8}, {"cols", 9}}); }), contains("aligned rows"));
}

TEST_CASE("a pruning rule is set aside only when nothing else fits") {
  const Predictor predictor(toy_model_with("[arguments]", "[pruning]\nfew = 'THREADS <= 64 || rows > 10'\n[arguments]"),
                            {});
  const Record problem = {{"rows", 8}, {"cols", 9}};
  CHECK(predictor.predict(problem, {.top = 100}).alternatives().size() + 1 == 8);
  CHECK(predictor.predict(problem, {.pinned = {{"THREADS", 512}}})["THREADS"] == 512);
}

TEST_CASE("a problem outside the training range is answered, and flagged") {
  const Predictor predictor(untrained_model(toy_spec()), {});
  CHECK_FALSE(predictor.predict({{"rows", 100}, {"cols", 64}}).outside_training_range());
  CHECK(predictor.predict({{"rows", 100'000'000}, {"cols", 64}}).outside_training_range());
}

TEST_CASE("the model does not read an indirect field, and marking one changes no measurement") {
  const auto with_mode = [](const std::string& keys) {
    const std::string field = "[problem]\nmode = { values = ['plain', 'gated'], default = 'plain'" + keys + " }";
    return parse_spec(replaced(contents_of(toy_spec_file()), "[problem]", field), "row_sum.toml");
  };
  const auto direct = with_mode("");
  const auto indirect = with_mode(", indirect = true");
  CHECK(token_sources(*indirect).size() + 1 == token_sources(*direct).size());
  CHECK(candidate_sources(*indirect).size() + 2 == candidate_sources(*direct).size());
  CHECK(SpecChange(*direct, *indirect, Device::named("h200")).is_none());
}

TEST_CASE("devices are matched by their properties, not their names") {
  Device nvl = Device::named("h200");
  nvl.name = "NVIDIA H200 NVL";
  const auto model = untrained_model(toy_spec());
  model->devices = {Device::named("a100"), Device::named("h100"), Device::named("h200")};
  model->winners.resize(3);
  CHECK(Predictor(model, nvl).model_device().name == "NVIDIA H200");
  CHECK(Predictor(model, Device::named("l4")).model_device().short_name() == "a100");
  CHECK(Device::named("NVIDIA_H100_PCIe").multiprocessors == 114);
  CHECK_THAT(refusal([] { Device::named("h20O"); }), contains("h200"));
}

TEST_CASE("a card that is not listed borrows no other card's bandwidth, and matches its own model") {
  struct Properties {
    const char* name;
    int major, minor, multiProcessorCount, l2CacheSize;
    std::size_t sharedMemPerBlockOptin = 163 << 10, sharedMemPerMultiprocessor = 164 << 10;
    int maxThreadsPerMultiProcessor = 2048, maxBlocksPerMultiProcessor = 32, maxThreadsPerBlock = 1024,
        regsPerMultiprocessor = 65536;
  };
  struct WithMemoryClock : Properties {
    int memoryClockRate = 1'215'000, memoryBusWidth = 5120;
  };
  CHECK(Device::from_properties(Properties{"NVIDIA Unheard Of", 12, 0, 170, 96 << 20}).bandwidth_gb_per_s == 0);
  CHECK(Device::from_properties(Properties{"NVIDIA A100-SXM4-80GB", 8, 0, 108, 40 << 20}) == Device::named("a100"));

  const Properties unlisted{"NVIDIA A100-SXM4-39GB", 8, 0, 108, 40 << 20};
  const Device measured = Device::from_properties(WithMemoryClock{unlisted});
  CHECK(measured.bandwidth_gb_per_s == 1555);
  CHECK(Device::from_properties(unlisted).same_hardware(measured));
  CHECK_FALSE(Device::from_properties(unlisted).same_hardware(Device::named("a100")));
  const auto model = untrained_model(toy_spec());
  model->devices = {Device::named("a100"), measured};
  model->winners.resize(2);
  const Predictor predictor(model, Device::from_properties(unlisted));
  CHECK(predictor.model_device() == measured);
  CHECK(predictor.device() == measured);
}

TEST_CASE("every prediction obeys every rule, and a wide beam is exactly the valid configurations") {
  const auto seed = GENERATE(1U, 2U, 3U, 4U, 5U, 6U);
  Random random(seed);
  const auto name = [&] { return random.pick({"THREADS", "ROWS_PER_BLOCK", "VECTOR"}); };
  std::string rules = "[rules]\n";
  for (int i = 0; i < 3; ++i) {
    rules += concat('r', i, " = '", name(), " * ", name(), " % 7 != ", random.pick({"rows", "cols"}), " % 7 || ",
                    name(), " < 2'\n");
  }
  const auto spec = parse_spec(replaced(contents_of(toy_spec_file()), "[rules]", rules), "row_sum.toml");
  const auto model = untrained_model(spec, seed % 2 == 0, seed);
  const Decoder decoder(model, Device::named("l4"));
  Evaluator evaluator(*spec, decoder.device());
  SearchSettings wide = model->search;
  wide.beam = 1000;
  wide.margin = 1e9;
  for (int trial = 0; trial < 100; ++trial) {
    const Problem problem{{random.between(1, 100'000), random.between(1, 10'000)}};
    evaluator.set_problem(problem);
    std::set<Configuration> expected;
    for (const Configuration& each : valid_configurations(evaluator)) {
      if (model->configurations.empty() ||
          std::count(model->configurations.begin(), model->configurations.end(), each) > 0)
        expected.insert(each);
    }
    std::set<Configuration> found;
    double probability = 0;
    for (const auto& scored : decoder.rank(problem, {}, wide)) {
      found.insert(scored.configuration);
      probability += std::exp(scored.score);
    }
    REQUIRE(found == expected);
    if (expected.empty()) continue;
    if (!wide.use_scorer) REQUIRE(probability == Approx(1).epsilon(1e-4));
    evaluator.bind(decoder.choose(problem, {}).configuration()).value();
    REQUIRE(evaluator.broken_rule() == nullptr);
  }
}

TEST_CASE("every instruction set gives the same scores") {
  const auto model = untrained_model(toy_spec());
  const Decoder decoder(model, model->devices.front());
  const auto scores_with = [&](const VectorCode& code) {
    NativeNetwork network;
    network.use(model->weights, code);
    std::map<Configuration, float> scores;
    for (const auto& scored : decoder.rank({{300, 512}}, {}, {100, 1e9, 1}, &network))
      scores[scored.configuration] = scored.score;
    return scores;
  };
  const auto portable = scores_with(supported_vector_code().back());
  REQUIRE(portable.size() == 72);
  for (const VectorCode& code : supported_vector_code()) {
    for (const auto& [configuration, score] : scores_with(code))
      CHECK(score == Approx(portable.at(configuration)).margin(1e-4));
  }
}

TEST_CASE("many threads get the same answers from one predictor", "[threads]") {
  const auto model = untrained_model(toy_spec());
  const Predictor shared(model, {});
  const auto answers_of = [](const Predictor& predictor) {
    std::vector<std::int64_t> answers;
    answers.reserve(6000);
    for (int i = 0; i < 6000; ++i)
      answers.push_back(predictor.predict({{"rows", 1 + i % 5000}, {"cols", 8 + i % 5}}).grid.x);
    return answers;
  };
  std::vector<std::vector<std::int64_t>> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (auto& result : results) threads.emplace_back([&] { result = answers_of(shared); });
  }
  const auto expected = answers_of(Predictor(model, {}));
  for (const auto& result : results) CHECK(result == expected);
}

TEST_CASE("the cache computes once, and its size is bounded") {
  const FieldCache<std::shared_ptr<int>> cache;
  const auto held = std::make_shared<int>();
  int computed = 0;
  const auto ask = [&](int key) {
    cache.get(std::array{Field("key", key)}, [&] {
      ++computed;
      return std::shared_ptr<int>(held);
    });
  };
  for (int i = 0; i < 1000; ++i) ask(i % 100);
  CHECK(computed == 100);
  for (int i = 0; i < 100'000; ++i) ask(i);
  CHECK(static_cast<std::size_t>(held.use_count()) <= cache.capacity + 1);
}

}  // namespace foretune::testing
