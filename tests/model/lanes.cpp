#include "collector/sampling.hpp"
#include "predictor/base/random.hpp"
#include "predictor/decoder.hpp"
#include "predictor/space/enumerate.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

TEST_CASE("lanes compute what the evaluator does, with every instruction set") {
  const Kernel kernel = Kernel::builtin(GENERATE("conv2d", "csr_spmm", "few_hot"));
  const Spec& spec = *kernel.spec;
  std::vector<Node> nodes;
  for (const NamedNode& feature : candidate_sources(spec)) nodes.push_back(feature.node);
  for (const Rule& rule : spec.rules) nodes.push_back(rule.holds);
  std::vector<LaneProgram> programs;
  for (const Specialised& specialised : Specialised::all_of(spec)) programs.emplace_back(spec, specialised, nodes);
  Evaluator evaluator(spec, Device::named("h200"));
  Floats registers;
  for (const ListedProblem& listed : sample_problems(kernel, Device::named("h200"), 20, 3)) {
    evaluator.set_problem(listed.problem);
    std::vector<Configuration> valid = valid_configurations(evaluator);
    Random(1).shuffle(valid);
    const ListedConfiguration candidate{valid.front(), {}};
    evaluator.set_configuration(candidate.configuration);
    const LaneProgram& lanes = programs[Specialised::index_of(candidate.configuration, programs.size())];
    for (const VectorCode& code : supported_vector_code()) {
      lanes.set_problem(code, evaluator.slots(), lane_count, registers);
      lanes.run(code, std::vector(lane_count, &candidate), registers);
      for (std::size_t i = 0; i < nodes.size(); ++i)
        REQUIRE(lanes.output(registers, i)[lane_count - 1] == Approx(evaluator.real(nodes[i])).epsilon(1e-4));
    }
  }
}

TEST_CASE("a schedule's own code judges and launches a configuration as the whole spec does") {
  const Kernel kernel = Kernel::builtin(GENERATE("conv2d", "csr_spmm", "few_hot"));
  const Device device = Device::named("h200");
  const LaunchCode code(*kernel.spec);
  Evaluator whole(*kernel.spec, device);
  Evaluator quick = whole;
  const std::vector<ListedProblem> problems = sample_problems(kernel, device, 40, 5);
  std::vector<Configuration> candidates;
  for (const ListedProblem& listed : problems) {
    whole.set_problem(listed.problem);
    std::ranges::move(valid_configurations(whole), std::back_inserter(candidates));
  }
  Random(1).shuffle(candidates);
  std::array<int, 2> verdicts{};
  for (const ListedProblem& listed : problems) {
    whole.set_problem(listed.problem);
    quick.set_problem(listed.problem);
    for (const Configuration& candidate : std::span(candidates).first(200)) {
      whole.set_configuration(candidate);
      const bool is_valid = code.check(quick, candidate, {});
      REQUIRE(is_valid == (whole.broken_rule() == nullptr));
      ++verdicts[is_valid ? 1 : 0];
      if (!is_valid) continue;
      REQUIRE(quick.launches() == whole.launches());
      REQUIRE(quick.integer(kernel.spec->workspace_bytes) == whole.integer(kernel.spec->workspace_bytes));
    }
  }
  REQUIRE(std::ranges::min(verdicts) > 100);
}

}  // namespace foretune::testing
