// What every built-in kernel's shipped model and measurements promise.
#include <catch2/generators/catch_generators_range.hpp>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "collector/backend.hpp"
#include "collector/carry_over.hpp"
#include "collector/sampling.hpp"
#include "datasets/shipped.hpp"
#include "datasets/table.hpp"
#include "foretune/gpu.hpp"
#include "kernels/compile/compiler.hpp"
#include "kernels/launch/stand_in.hpp"
#include "kernels/models.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/base/random.hpp"
#include "predictor/space/enumerate.hpp"
#include "tests/support/command.hpp"
#include "tests/support/gpu.hpp"

namespace foretune::testing {
namespace {

// A kernel that is being written has none yet.
std::vector<std::string> kernels_with_measurements() {
  std::vector<std::string> names = builtin_kernel_names();
  std::erase_if(names, [](const std::string& name) { return !shipped_measurements(name); });
  return names;
}

const std::vector<ListedProblem>& typical_problems(const Kernel& kernel) {
  static std::map<std::string, std::vector<ListedProblem>> drawn;
  std::vector<ListedProblem>& own = drawn[kernel.spec->name];
  if (own.empty()) own = sample_problems(kernel, Device::named("l4"), kernel.spec->name == "conv2d" ? 500 : 60, 77);
  return own;
}

// Problems that the kernel accepts. A third are like its training problems; the rest are such a problem with some of
// its fields drawn from the spec's ranges instead, which makes them awkward.
class RandomProblems {
 public:
  /// Hidden fields say how to make up the data, so those of a problem that is to be launched stay as they are.
  RandomProblems(const Kernel& kernel, const Device& device, bool launches = false)
      : spec_(*kernel.spec), evaluator_(spec_, device), typical_(typical_problems(kernel)), launches_(launches) {
    evaluator_.set_pruning(false);
  }

  ListedProblem next() {
    for (;;) {
      ListedProblem listed = typical_[random_.index(typical_.size())];
      const Problem wild = bind_problem(spec_, sample_from_ranges(spec_, random_.next()));
      const double chance = random_.pick({0.05, 0.3, 1.0});
      for (std::size_t i = 0; i < wild.values.size(); ++i) {
        if (random_.chance(chance) && !(launches_ && spec_.fields[i].hidden)) listed.problem.values[i] = wild.values[i];
      }
      evaluator_.set_problem(listed.problem);
      if (evaluator_.broken_rule(0) == nullptr) return listed;
    }
  }

  /// At the last problem.
  Evaluator& evaluator() { return evaluator_; }

 private:
  const Spec& spec_;
  Evaluator evaluator_;
  const std::vector<ListedProblem>& typical_;
  bool launches_;
  Random random_{1};
};

Configuration predicted_for(const Predictor& predictor, const ListedProblem& listed, Evaluator& evaluator) {
  return evaluator.bind(predictor.predict(to_record(evaluator.spec(), listed.problem)).configuration()).value();
}

}  // namespace

TEST_CASE("predictions for random problems are valid on each device, also by their compiled binaries") {
  const std::string name = GENERATE(from_range(kernels_with_measurements()));
  const Device device = Device::named(GENERATE("a100", "l4", "h100"));
  INFO(name << " on " << device.name);
  const Kernel kernel = Kernel::builtin(name);
  const Predictor predictor = builtin_predictor(name, device);
  Builds builds(kernel, device.architecture, {});
  RandomProblems problems(kernel, device);
  const int count = name == "conv2d" ? 100'000 : 10'000;
  const std::size_t binaries = name == "conv2d" ? 12 : 4;
  int invalid = 0;
  for (int i = 0; i < count; ++i) {
    const ListedProblem listed = problems.next();
    Evaluator& evaluator = problems.evaluator();
    const Configuration configuration = predicted_for(predictor, listed, evaluator);
    invalid += evaluator.broken_rule() != nullptr ? 1 : 0;
    if (builds.all().size() >= binaries || i >= 1000) continue;
    const Measurement failure = builds.build(evaluator, std::array{configuration}).front().failure;
    INFO(describe(*kernel.spec, listed.problem)
         << ": " << describe(*kernel.spec, configuration) << ": " << failure.detail);
    CHECK(failure.outcome == Outcome::ok);
  }
  CHECK(invalid == 0);
}

TEST_CASE("predictions for random problems are launched and verified", "[gpu]") {
  require_gpu(80);
  const std::string name = GENERATE(from_range(kernels_with_measurements()));
  DYNAMIC_SECTION(name) {
    const Kernel kernel = Kernel::builtin(name);
    const Spec& spec = *kernel.spec;
    const Predictor predictor = builtin_predictor(name);
    RandomProblems problems(kernel, predictor.device(), true);
    std::vector<std::pair<ListedProblem, Configuration>> chosen;
    while (chosen.size() < (name == "conv2d" ? 1000 : 100)) {
      const ListedProblem listed = problems.next();
      Evaluator& evaluator = problems.evaluator();
      const Configuration configuration = predicted_for(predictor, listed, evaluator);
      if (evaluator.real(spec.floor_bytes) <= 2e8 && evaluator.real(spec.floor_operations) <= 2e10)
        chosen.emplace_back(listed, configuration);
    }
    in_parallel(chosen.size(), [&](std::size_t i) {
      Evaluator evaluator(spec, predictor.device());
      evaluator.set_problem(chosen[i].first.problem);
      Builds(kernel, predictor.device().architecture, {}).build(evaluator, std::array{chosen[i].second});
    });
    const auto backend = gpu_backend(kernel, {}, {});
    for (const auto& [listed, configuration] : chosen) {
      const Measurement result = backend->measure(listed, 0, std::array{configuration}, 1).front();
      INFO(describe(spec, listed.problem) << ": " << describe(spec, configuration) << ": " << result.detail);
      CHECK(result.outcome == Outcome::ok);
    }
  }
}

TEST_CASE("the references can tell a wrong result from a right one on awkward problems", "[gpu]") {
  require_gpu(80);
  const std::string name = GENERATE(from_range(kernels_with_measurements()));
  const Kernel kernel = Kernel::builtin(name);
  const auto backend = gpu_backend(kernel, {}, {});
  std::vector<ListedProblem> problems =
      read_problems(*kernel.spec, source_file("kernels/" + name + "/awkward.txt"), {});
  for (ListedProblem& sampled : sample_problems(kernel, backend->identity().device, 20, 5))
    problems.push_back(std::move(sampled));
  for (const ListedProblem& listed : problems) {
    INFO(name << ": " << describe(*kernel.spec, listed.problem));
    CHECK_THAT(backend->why_unverifiable(listed), Catch::Matchers::Equals(""));
  }
}

TEST_CASE("every configuration matches the reference on awkward problems", "[gpu]") {
  require_gpu(80);
  const std::string name = GENERATE(from_range(kernels_with_measurements()));
  INFO(name);
  const Folder folder;
  const Document report = json_of(
      {"collect", name, "--db", folder / "a.db", "--problems", source_file("kernels/" + name + "/awkward.txt")});
  CHECK(report["sweeps_done"].integer() == report["sweeps"].integer());
  CHECK(report["outcomes"]["ok"].integer() == report["pairs"].integer());
}

TEST_CASE("shipped models and measurements have not gone stale") {
  const std::string name = GENERATE(from_range(kernels_with_measurements()));
  INFO(name);
  const Kernel kernel = Kernel::builtin(name);
  for (const auto& model : shipped_models(name))
    CHECK(refusal([&] { check_model_matches(*model, *kernel.spec); }).empty());
  const Store store = Store::read(shipped_measurements(name).value());
  const Table table = load_table(store, select_series(store, name, {}), kernel.spec);
  CHECK(std::all_of(table.sweeps.begin(), table.sweeps.end(), [](const Sweep& sweep) { return sweep.is_complete; }));
  CHECK(std::count(table.condemned.begin(), table.condemned.end(), true) == 0);
  CHECK(table.devices.size() == shipped_models(name).size());
  // Each device's model starts from one that has learnt them all.
  CHECK(std::ranges::count(table.sweeps, false, &Sweep::is_test) >= (name == "conv2d" ? 600 : 400));
  for (const Series& series : table.series) {
    const auto changed = changed_binaries(store, series, kernel, 8);
    const auto is_this_compiler = [](const Toolchain& used) { return used.compiler == compiler_version(); };
    if (!changed && std::ranges::none_of(table.toolchains, is_this_compiler))
      SKIP("the source was edited, and only the compiler that measured it can tell whether its code has changed");
    CHECK(changed == Words{});
  }
}

TEST_CASE("shipped models reach the documented shares on their test problems, and beat both baselines") {
  const std::string name = GENERATE(from_range(kernels_with_measurements()));
  const std::string figures = contents_of(source_file("docs/figures.md"));
  for (const auto& model : shipped_models(name)) {
    if (model->devices.front().architecture == stand_in_architecture) continue;
    INFO(name << " on " << model->devices.front().name);
    const Document scores = json_of({"compare", name, "--device", model->devices.front().name});
    const double share = scores["model"]["geomean"].real();
    const std::size_t row =
        figures.find(concat("| `", name, "` | ", split(model->devices.front().name, ' ').at(1), " |"));
    REQUIRE(row != std::string::npos);
    const auto documented = split(split(std::string_view(figures).substr(row, 200), '|').at(5), ',');
    CHECK(share == Approx(parse_real(trim(documented.at(0))).value()).margin(0.001));
    CHECK(scores["model"]["p5"].real() == Approx(parse_real(trim(documented.at(1))).value()).margin(0.005));
    CHECK(share >= 0.98 * scores["remeasured"]["geomean"].real());  // which is all that noise allows
    CHECK(scores["model"]["p5"].real() >= 0.90);
    CHECK(1 - share <= (1 - scores["best_fixed"]["geomean"].real()) / 2);
    CHECK(share > scores["nearest"]["geomean"].real());
  }
}

TEST_CASE("on a stand-in of a size that no model has seen, the model that answers loses far less than Hopper's") {
  const Folder folder;
  const std::string database = folder / "stand-in.db";
  json_of({"merge", source_file("datasets/shipped/conv2d/stand_in_test.ftd"), "--db", database});
  const Words compare = {"compare", "conv2d", "--db", database, "--device", "stand-in-32-99k-h100"};
  const auto loss_of = [](const Words& command) { return 1 - json_of(command)["model"]["geomean"].real(); };
  CHECK(loss_of(compare) < 0.03);
  CHECK(loss_of(compare + Words{"--model", source_file("kernels/conv2d/h100.ftm")}) > 0.09);
}

TEST_CASE("the disassembly of the 2:4 kernels shows sparse matrix instructions") {
  if (Running({"/bin/sh", "-c", "command -v nvdisasm"}).wait().status != 0) SKIP("there is no nvdisasm");
  const auto [name, schedule, instruction] =
      GENERATE(table<std::string, std::string, std::string>({{"sparse24_gemm", "pipelined", "HMMA.SP"},
                                                             {"sparse24_gemm", "warpgroup", "HGMMA.SP"},
                                                             {"conv1d", "sparse", "HMMA.SP"}}));
  const Kernel kernel = Kernel::builtin(name);
  const Predictor predictor = builtin_predictor(name, Device::named("h200"));
  const Record fields = name == "conv1d" ? Record{{"batch", 8}, {"channels", 512}, {"length", 4096}, {"taps", 8}}
                                         : Record{{"m", 512}, {"n", 4096}, {"k", 4096}};
  Evaluator evaluator(*kernel.spec, predictor.device());
  evaluator.set_problem(bind_problem(*kernel.spec, fields));
  evaluator.bind(predictor.predict(fields, {.pinned = {{"SCHEDULE", schedule}}}).configuration());
  const Unit unit = units_of(kernel, evaluator).front();
  const Folder folder;
  const std::string cubin = folder.write("k.cubin", compile(kernel.sources.at(unit.source), unit, 90).cubin);
  CHECK_THAT(Running({"/usr/bin/env", "nvdisasm", cubin}).wait().out, contains(instruction));
}

TEST_CASE("sparse kernels were trained on skewed structure, and tested on real files") {
  const auto count = [](const std::string& kernel, const std::string& condition) {
    return Store::read(shipped_measurements(kernel).value())
        .database()
        .integer(concat("SELECT count(*) FROM problems WHERE ", condition));
  };
  CHECK(count("csr_spmm",
              "NOT is_test AND json_extract(fields, '$.row_max') * json_extract(fields, '$.rows') > 8 * "
              "json_extract(fields, '$.nnz')") > 100);
  CHECK(count("few_hot", "NOT is_test AND json_extract(fields, '$.zipf') = 1") > 100);
  CHECK(count("csr_spmm", "is_test AND operand != ''") > 200);
}

TEST_CASE("all shipped measurements and models stay under 25 MB") {
  std::uintmax_t bytes = 0;
  for (const char* folder : {"datasets/shipped", "kernels"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source_file(folder)))
      bytes += entry.is_regular_file() ? entry.file_size() : 0;
  }
  CHECK(bytes < 25'000'000);
}

}  // namespace foretune::testing
