#include <cmath>

#include "model/fit_encoding.hpp"
#include "model/initial_weights.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/toml/read_spec.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

std::string toy_spec_file() { return source_file("tests/kernels/specs/row_sum.toml"); }

std::shared_ptr<const Spec> toy_spec() { return parse_spec(contents_of(toy_spec_file()), "row_sum.toml"); }

double toy_time_us(const Evaluator& evaluator) {
  const auto named = [&](const char* name) {
    return static_cast<double>(evaluator.integer(evaluator.spec().scope.at(name)));
  };
  const double blocks = std::ceil(named("rows") / named("ROWS_PER_BLOCK"));
  const double waves = std::ceil(blocks / (named("device.multiprocessors") * std::min(32.0, 2048 / named("THREADS"))));
  const double steps = named("ROWS_PER_BLOCK") * std::ceil(named("cols") / named("THREADS") / named("VECTOR"));
  return 2 + waves * (1 + 0.002 * named("THREADS") + steps * (0.2 + 0.05 * named("VECTOR")));
}

std::shared_ptr<Model> untrained_model(const std::shared_ptr<const Spec>& spec, bool listed, std::uint64_t seed) {
  auto model = std::make_shared<Model>();
  model->spec = spec;
  model->devices = {Device::named("h100")};
  model->winners.resize(1);
  model->search.use_scorer = listed;

  TrainingSet training;
  Evaluator evaluator(*spec, model->devices.front());
  std::set<Configuration> all;
  for (const bool largest : {false, true}) {
    Problem problem;
    for (const ProblemField& field : spec->fields)
      problem.values.push_back(!field.values.empty() ? field.values.front() : largest ? field.max : field.min);
    training.examples.push_back({problem, 0, {{0, 0}}});
    model->examples.push_back(problem);
    evaluator.set_problem(problem);
    if (!listed) continue;
    for (Configuration& configuration : valid_configurations(evaluator)) all.insert(std::move(configuration));
  }
  training.configurations = model->configurations = {all.begin(), all.end()};
  const TrainSettings settings{.seed = seed, .encoder_width = 32, .state_width = 16, .scorer_width = 16};
  model->encoding = fit_encoding(*model, training, settings, nullptr);
  model->weights = initial_weights(*model, settings);
  return model;
}

}  // namespace foretune::testing
