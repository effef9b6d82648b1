#include "model/resources.hpp"

#include "predictor/toml/read_spec.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("another problem's registers do not mask a configuration that was measured to run") {
  const auto spec = parse_spec(
      replaced(contents_of(toy_spec_file()), R"(block = ["THREADS"])", R"(block = ["rows > 100 ? 1024 : THREADS"])"),
      "row_sum.toml");
  const auto model = untrained_model(spec);
  std::vector<std::vector<Resources>>& recorded = model->resources[model->devices.front().architecture];
  recorded.assign(model->configurations.size(), {{0, 200, 64}});
  const Record few_rows = {{"rows", 8}, {"cols", 64}};
  const Record many_rows = {{"rows", 800}, {"cols", 64}};
  reconcile_resources({{bind_problem(*spec, few_rows), 0, {{0, 0}}}, {bind_problem(*spec, many_rows), 0, {{1, 0}}}},
                      *model);
  CHECK(recorded[0] == std::vector<Resources>{{0, 200, 64}});
  CHECK(recorded[1] == std::vector<Resources>{{0, 64, 64}});
  CHECK(Predictor(model, {}).predict(many_rows).configuration() == to_record(*spec, model->configurations[1]));
}

}  // namespace foretune::testing
