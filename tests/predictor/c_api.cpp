#include "foretune/foretune.h"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("the C functions give the predictor's answers, and errors as a status") {
  const std::string bytes = encode_model(*untrained_model(toy_spec()));
  foretune_predictor* predictor = nullptr;
  CHECK(foretune_load("/nowhere.ftm", nullptr, &predictor) == FORETUNE_BAD_INPUT);
  CHECK_THAT(foretune_last_error(), contains("/nowhere.ftm"));
  REQUIRE(foretune_load_bytes(bytes.data(), bytes.size(), "l4", &predictor) == FORETUNE_OK);
  CHECK(concat(foretune_kernel(predictor), ", ", foretune_device(predictor)) == "row_sum, NVIDIA L4");

  const std::array<foretune_value, 2> problem = {{{"rows", FORETUNE_INTEGER, 1001}, {"cols", FORETUNE_INTEGER, 64}}};
  const foretune_value pin{"VECTOR", FORETUNE_INTEGER, 2};
  const foretune_options options{.size = sizeof options, .pinned = {&pin, 1}, .top = 3};
  const foretune_choice* choice = nullptr;
  CHECK(foretune_predict(predictor, problem.data(), 1, nullptr, &choice) == FORETUNE_BAD_INPUT);
  CHECK(foretune_predict(predictor, nullptr, 2, nullptr, &choice) == FORETUNE_BAD_INPUT);
  CHECK(choice == nullptr);
  REQUIRE(foretune_predict(predictor, problem.data(), 2, &options, &choice) == FORETUNE_OK);
  foretune_free_predictor(predictor);

  const Choice expected = Predictor::from_bytes(bytes, Device::named("l4"))
                              .predict({{"rows", 1001}, {"cols", 64}}, {.pinned = {{"VECTOR", 2}}, .top = 3});
  CHECK(foretune_parameter(choice, "THREADS")->integer == expected["THREADS"]);
  CHECK(foretune_parameter(choice, "THREAD") == nullptr);
  CHECK(choice->launch->grid[0] == expected.grid.x);
  CHECK(std::string(choice->source) == "predicted");
  REQUIRE(choice->alternative_count == 2);
  CHECK(choice->alternatives[1].values[0].integer == expected.alternatives()[1][0].value.integer());
  foretune_free_choice(choice);
}

}  // namespace foretune::testing
