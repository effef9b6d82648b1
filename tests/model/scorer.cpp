// The parts of training that need no LibTorch.
#include "model/descent.hpp"
#include "model/fit_shortlists.hpp"
#include "model/matrices.hpp"
#include "model/surrogate.hpp"
#include "predictor/space/enumerate.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("the scorer's gradient is the slope of its loss") {
  const auto model = untrained_model(toy_spec());
  // The loss takes each candidate's importance and own error as given. Here neither moves with the weights, since all
  // candidates tie and come with an uncertainty.
  Example example{{{300, 512}}};
  for (std::uint32_t i = 0; i < 7; ++i) example.results.push_back({5 * i, 0, 0.01F * static_cast<float>(i + 1)});
  const ScorerExample encoded = Scoring(*model).encode(example);
  Weights weights = model->weights;
  ScorerLoss loss;
  const auto total = [&] {
    loss.use(weights);
    const ScorerLoss::Parts parts = loss.forward(encoded);
    return parts.score + parts.uncertainty;
  };
  total();
  Weights gradient = zeros_like(weights);
  loss.backward(encoded, gradient);

  const std::vector<Matrix*> slopes = matrices_of(gradient, Part::scorer);
  const std::vector<Matrix*> matrices = matrices_of(weights, Part::scorer);
  for (std::size_t m = 0; m < matrices.size(); ++m) {
    const Floats& own = slopes[m]->values;
    REQUIRE(std::ranges::max(own) > 0);
    for (std::size_t i = 0; i < own.size(); i += 3) {
      const float step = 2e-3F;
      float& weight = matrices[m]->values[i];
      weight += step;
      const float above = total();
      weight -= 2 * step;
      const float below = total();
      weight += step;
      REQUIRE(own[i] == Approx((above - below) / (2 * step)).epsilon(0.02).margin(3e-4));
    }
  }
}

TEST_CASE("training stops soon after its validation loss has stalled, and not before") {
  Weights weights = untrained_model(toy_spec())->weights;
  const auto steps_if_it_improves_until = [&](double last) {
    double step = 0;
    const Objective objective{Part::scorer, [&](const Weights&, Weights&) { return ++step; },
                              [&](const Weights&) { return 1 / std::min(step, last); }};
    return descend(weights, objective, {.steps = 1500, .learning_rate = 0.01}, [](double, double) {});
  };
  CHECK(steps_if_it_improves_until(1500) == 1500);
  CHECK(steps_if_it_improves_until(200) > 400);
  CHECK(steps_if_it_improves_until(200) < 800);
}

TEST_CASE("whitening takes the correlation out of features") {
  const Matrix covariance{3, 3, {4, 1.9F, 0.5F, 1.9F, 1, 0.2F, 0.5F, 0.2F, 2}};
  const Matrix whitening = whitening_of(covariance);
  for (std::size_t i = 0; i < 3; ++i) {
    for (std::size_t j = 0; j < 3; ++j) {
      float sum = 0;
      for (std::size_t k = 0; k < 9; ++k)
        sum += whitening.row(k / 3)[i] * covariance.values[k] * whitening.row(k % 3)[j];
      CHECK(sum == Approx(i == j ? 1 : 0).margin(1e-4));
    }
  }
}

TEST_CASE("a problem's shortlist holds what wins on problems like it") {
  // The second feature decides which 4 of 40 configurations are good, and chance decides the winner among those.
  Random random(1);
  std::vector<std::array<float, 2>> features(4000);
  std::vector<std::vector<Example::Result>> results(features.size());
  std::vector<RankedProblem> problems;
  for (std::size_t i = 0; i < features.size(); ++i) {
    const auto kind = static_cast<std::uint32_t>(random.index(10));
    features[i] = {static_cast<float>(random.uniform()), static_cast<float>(kind)};
    results[i] = {{4 * kind + static_cast<std::uint32_t>(random.index(4)), 0}, {(4 * kind + 4) % 40, -0.25F}};
    problems.push_back({features[i], results[i]});
  }
  const Shortlists shortlists = fit_shortlists(problems, 40, 4);
  for (std::uint32_t kind = 0; kind < 10; ++kind) {
    CHECK(shortlists.find(std::array{0.5F, static_cast<float>(kind)}) ==
          std::vector{4 * kind, 4 * kind + 1, 4 * kind + 2, 4 * kind + 3});
  }
}

TEST_CASE("a surrogate learns from partial sweeps, and is less sure of what was never measured") {
  const auto spec = toy_spec();
  Evaluator evaluator(*spec, Device::named("h100"));
  Random random(1);
  const auto new_problem = [&] {
    Problem problem{{std::llround(random.log_uniform(16, 60'000)), 4 * std::llround(random.log_uniform(8, 2000))}};
    evaluator.set_problem(problem);
    return problem;
  };
  const auto log_speed = [&](const Configuration& configuration) {
    evaluator.set_configuration(configuration);
    return static_cast<float>(-std::log(toy_time_us(evaluator)));
  };
  const auto has_most_threads = [](const Configuration& configuration) { return configuration.front() == 5; };
  new_problem();
  const std::vector<Configuration> all = valid_configurations(evaluator);
  TrainingSet measured{all, {}};
  std::erase_if(measured.configurations, has_most_threads);
  random.shuffle(measured.configurations);
  for (int i = 0; i < 60; ++i) {
    Example example{new_problem(), 0, {}, false};
    for (int draw = 0; draw < 10; ++draw) {
      const auto position = static_cast<std::uint32_t>(random.index(measured.configurations.size()));
      example.results.push_back({position, log_speed(measured.configurations[position])});
    }
    example.results = best_first(example.results);
    measured.examples.push_back(example);
  }

  const Surrogate surrogate(spec, Device::named("h100"), measured);
  const int trials = 50;
  double log_share = 0;
  std::array<double, 2> uncertainties{};
  for (int i = 0; i < trials; ++i) {
    const std::vector<Example::Result> opinions = surrogate.score(new_problem(), all);
    float best = log_speed(all.front());
    for (const Example::Result& opinion : opinions) {
      const Configuration& configuration = all[opinion.configuration];
      best = std::max(best, log_speed(configuration));
      uncertainties[has_most_threads(configuration) ? 1 : 0] +=
          opinion.uncertainty / (has_most_threads(configuration) ? 1 : 5);
    }
    log_share += log_speed(all[best_first(opinions).front().configuration]) - best;
  }
  CHECK(std::exp(log_share / trials) > 0.95);
  CHECK(uncertainties[1] > uncertainties[0]);
  CHECK_THAT(refusal([&] { Surrogate(spec, Device::named("h100"), {}); }), contains("no measurement"));
}

}  // namespace foretune::testing
