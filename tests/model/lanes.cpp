#include "collector/sampling.hpp"
#include "predictor/base/random.hpp"
#include "predictor/decoder.hpp"
#include "predictor/space/enumerate.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

TEST_CASE("lanes compute what the evaluator does, with every instruction set") {
  const Kernel kernel = Kernel::builtin("conv2d");
  const Spec& spec = *kernel.spec;
  std::vector<Node> nodes;
  for (const NamedNode& feature : candidate_sources(spec)) nodes.push_back(feature.node);
  for (const Rule& rule : spec.rules) nodes.push_back(rule.holds);
  const LaneProgram lanes(spec, nodes);
  Evaluator evaluator(spec, Device::named("h200"));
  Floats registers;
  for (const ListedProblem& listed : sample_problems(kernel, Device::named("h200"), 20, 3)) {
    evaluator.set_problem(listed.problem);
    std::vector<Configuration> valid = valid_configurations(evaluator);
    Random(1).shuffle(valid);
    const ListedConfiguration candidate{valid.front(), {}};
    evaluator.set_configuration(candidate.configuration);
    for (const VectorCode& code : supported_vector_code()) {
      lanes.set_problem(code, evaluator.slots(), registers);
      lanes.run(code, std::vector(lane_count, &candidate), registers);
      for (std::size_t i = 0; i < nodes.size(); ++i)
        REQUIRE(lanes.output(registers, i)[lane_count - 1] == Approx(evaluator.real(nodes[i])).epsilon(1e-4));
    }
  }
}

}  // namespace foretune::testing
