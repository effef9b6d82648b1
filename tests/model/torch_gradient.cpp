#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "model/initial_weights.hpp"
#include "model/matrices.hpp"
#include "model/torch/torch_network.hpp"
#include "predictor/base/random.hpp"

namespace foretune::testing {

TEST_CASE("LibTorch's gradient of the scorer is the one written by hand") {
  Random random(1);
  const auto draw = [&] { return static_cast<float>(random.normal()); };
  Weights weights = initial_scorer(5, {});
  for (float& weight : weights.scorer_output.values) weight *= 20;
  const bool has_symbols = GENERATE(false, true);
  if (has_symbols) weights.scorer_symbols = zeros(3, weights.scorer_features.outputs());

  // Examples of different lengths, with and without a teacher's uncertainty.
  std::vector<ScorerExample> batch(4);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    auto& [inputs, targets, fold, is_complete] = batch[i];
    inputs.shared = {draw(), draw()};
    for (inputs.count = 0; inputs.count < 2 + 3 * i; ++inputs.count) {
      inputs.own.insert(inputs.own.end(), {draw(), draw(), draw()});
      if (has_symbols) inputs.symbols.push_back(static_cast<std::uint32_t>(inputs.count % 3));
      targets.push_back({-0.05F * static_cast<float>(inputs.count), i == 1 ? 5.0F : 0, inputs.count == 2 ? 0.1F : 1});
    }
  }

  Weights by_hand = zeros_like(weights);
  Weights by_torch = by_hand;
  ScorerLoss loss;
  loss.use(weights);
  double total = 0;
  for (const ScorerExample& example : batch) {
    total += loss.forward(example).score;
    loss.backward(example, by_hand);
  }
  CHECK(add_scorer_gradient(weights, batch, by_torch) == Catch::Approx(total).epsilon(1e-3));
  const std::vector<Matrix*> expected = matrices_of(by_hand, Part::scorer);
  const std::vector<Matrix*> found = matrices_of(by_torch, Part::scorer);
  REQUIRE(std::ranges::max(by_hand.scorer_features.weights.values) > 0.1);
  for (std::size_t m = 0; m < expected.size(); ++m) {
    for (std::size_t i = 0; i < expected[m]->values.size(); ++i)
      REQUIRE(found[m]->values[i] == Catch::Approx(expected[m]->values[i]).epsilon(2e-3).margin(2e-3));
  }
}

}  // namespace foretune::testing
