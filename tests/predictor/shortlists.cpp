#include "predictor/choice_details.hpp"
#include "predictor/decoder.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

constexpr std::uint32_t for_few_rows = 0;
constexpr std::uint32_t for_many_rows = 71;

// The first feature is the number of rows. Few get a configuration with VECTOR=1, and many one with VECTOR=4.
std::shared_ptr<Model> model_with_shortlists() {
  auto model = untrained_model(toy_spec());
  model->shortlists.vertices = {{0, 0, 1}, {.configurations = {for_few_rows}}, {.configurations = {for_many_rows}}};
  return model;
}

}  // namespace

TEST_CASE("the shortlist of the problem's region answers, also after a round trip through a file") {
  const auto model = model_with_shortlists();
  const Predictor predictor = Predictor::from_bytes(encode_model(*model));
  CHECK(predictor.predict({{"rows", 2}, {"cols", 64}}).details().configuration == model->configurations[for_few_rows]);
  CHECK(predictor.predict({{"rows", 60'000}, {"cols", 64}}).details().configuration ==
        model->configurations[for_many_rows]);
}

TEST_CASE("the decoder answers where the shortlist does not serve") {
  const Predictor with(model_with_shortlists(), {});
  const Predictor without(untrained_model(toy_spec()), {});
  const Record problem = {{"rows", 60'000}, {"cols", 64}};
  REQUIRE(with.predict(problem).configuration() != without.predict(problem).configuration());

  const Record unaligned = {{"rows", 60'000}, {"cols", 66}};
  CHECK(with.predict(unaligned).configuration() == without.predict(unaligned).configuration());
  for (const PredictOptions& options : {PredictOptions{.pinned = {{"VECTOR", 2}}}, PredictOptions{.beam = 8}})
    CHECK(with.predict(problem, options).configuration() == without.predict(problem, options).configuration());
  CHECK(Predictor(model_with_shortlists(), Device::named("l4")).predict(problem).configuration() ==
        Predictor(untrained_model(toy_spec()), Device::named("l4")).predict(problem).configuration());
}

TEST_CASE("where little of a shortlist is valid, the better of its best and the decoder's answers") {
  const Record unaligned = {{"rows", 60'000}, {"cols", 65}};
  const auto model = untrained_model(toy_spec());
  const PredictOptions every_candidate{.beam = 100};
  model->search.decoder_weight = 0;
  model->search.beam = 1;
  const Configuration decoded = Predictor(model, {}).predict(unaligned).details().configuration;
  const Configuration best = Predictor(model, {}).predict(unaligned, every_candidate).details().configuration;
  REQUIRE(best != decoded);
  const auto position =
      static_cast<std::uint32_t>(std::ranges::find(model->configurations, best) - model->configurations.begin());
  model->shortlists.vertices = {{.configurations = {position, 65, 68, 70, 71}}};
  CHECK(Predictor(model, {}).predict(unaligned).details().configuration == best);
}

TEST_CASE("shortlists that are no tree, or name what the model lacks, are refused") {
  const auto refused = [](std::vector<Shortlists::Vertex> vertices) {
    const auto model = untrained_model(toy_spec());
    model->shortlists.vertices = std::move(vertices);
    return refusal([&] { decode_model(encode_model(*model), "m.ftm"); });
  };
  CHECK_THAT(refused({{0, 0, 1}, {0, 0, 1}, {}}), contains("tree"));
  CHECK_THAT(refused({{0, 0, 1}, {}}), contains("tree"));
  CHECK_THAT(refused({{1000, 0, 1}, {}, {}}), contains("out of range"));
  CHECK_THAT(refused({{.configurations = {72}}}), contains("out of range"));
}

}  // namespace foretune::testing
