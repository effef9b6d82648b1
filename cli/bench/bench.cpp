// The `bench` command, in a library of its own because it links the vendor libraries.
#include <fmt/core.h>

#include <set>

#include "cli/bench/cases.hpp"
#include "cli/bench/networks.hpp"
#include "cli/bench/script_peers.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/program.hpp"
#include "collector/collector.hpp"

namespace foretune {
namespace {

Peers peers_for(const std::string& kernel, const PeerInputs& inputs, AskScript script) {
  static const std::map<std::string, Peers (*)(const PeerInputs&)> makers = {
      {"conv2d", conv2d_peers},          {"few_hot", few_hot_peers},
      {"csr_spmm", csr_spmm_peers},      {"block_sparse", block_sparse_peers},
      {"sparse24_gemm", sparse24_peers}, {"sparse_conv3d", sparse_conv3d_peers}};
  Peers peers = makers.contains(kernel) ? makers.at(kernel)(inputs) : Peers{};
  if (script == nullptr) return peers;
  try {
    for (Peer& peer : script_peers(script, inputs)) peers.all.push_back(std::move(peer));
  } catch (const Error& error) {
    peers.all.push_back({"PyTorch", [error] { throw error; }});
  }
  return peers;
}

using Chooser = std::function<Record(const Problem&)>;

Chooser chooser_for(const Target& target, const Device& device, const Arguments& arguments) {
  const std::shared_ptr<const Spec> spec = target.runnable().spec;
  if (arguments.db.empty()) {
    return [spec, predictor = make_predictor(require_models(target, arguments.model), device)](const Problem& problem) {
      return predictor.predict(to_record(*spec, problem)).configuration();
    };
  }
  const Store store = Store::read(arguments.db);
  const Table table = table_of(store, target, select_series(store, target.name, {device.name}));
  std::map<Problem, Record> winners;
  for (const Sweep& sweep : table.sweeps) winners[sweep.problem] = to_record(*spec, table.configurations[sweep.winner]);
  return [spec, winners, origin = store.origin()](const Problem& problem) {
    if (!winners.contains(problem))
      throw InputError(fmt::format("{} has no sweep of {}", origin, describe(*spec, problem)));
    return winners.at(problem);
  };
}

std::vector<ListedProblem> problems_to_time(const Target& target, const Arguments& arguments) {
  std::vector<ListedProblem> problems = listed_or_test_problems(target, *target.runnable().spec, arguments);
  std::set<Problem> seen;
  std::erase_if(problems, [&](const ListedProblem& listed) { return !seen.insert(listed.problem).second; });
  std::string example;
  const std::size_t missing = std::erase_if(problems, [&](const ListedProblem& listed) {
    return !listed.operand.empty() && !find_operand(example = listed.operand);
  });
  if (problems.empty()) throw InputError(missing_operand(example));
  if (missing > 0)
    note(fmt::format("{} problems are left out, because their files are neither here nor under $FORETUNE_DATA",
                     missing));
  return problems;
}

void note_absent_peers(const std::vector<BenchCase>& cases) {
  std::map<std::string, std::vector<std::string>> reasons;
  for (const BenchCase& each : cases) {
    for (const auto& [name, reason] : each.result.absent) reasons[name].push_back(reason.substr(0, reason.find('\n')));
  }
  for (const auto& [name, all] : reasons)
    note(fmt::format("{} is missing from {} cases, for example: {}", name, all.size(), all.front()));
}

int bench(const Arguments& arguments, AskScript script) {
  const Target target = find_target(arguments);
  const Kernel& kernel = target.runnable();
  if (!target.is_builtin)
    throw InputError("only built-in kernels have vendor peers; 'foretune compare --live' times a kernel of your own");
  if (target.name == "sparse_dnn") {
    bench_networks(arguments);
    return 0;
  }
  if (script == nullptr && has_pytorch_peers(target.name))
    note("PyTorch's peers are missing: python3, or $FORETUNE_PYTHON, has no PyTorch with CUDA");
  const std::vector<ListedProblem> problems = problems_to_time(target, arguments);
  const RigSettings settings = rig_settings(arguments);
  Harness harness(settings.gpu);
  check_problems(*kernel.spec, harness.device(), problems);
  const Chooser choose = chooser_for(target, harness.device(), arguments);
  const bool has_model = !shipped_models(target.name).empty();
  Timer timer(harness, settings);
  BenchReport report{harness.device().name, to_string(settings.cache), timer.name(), arguments.db.empty(),
                     measure_ceilings(harness, timer)};

  std::optional<ProgressBar> bar(std::in_place, "timing");
  for (const ListedProblem& listed : problems) {
    Workload workload(harness, kernel, listed);
    Evaluator evaluator = workload.evaluator();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto buffer = [&](std::string_view name) { return reinterpret_cast<void*>(workload.address(name)); };
    const Peers peers =
        peers_for(target.name, {evaluator, buffer, harness.stream(), has_model, workload.operand()}, script);
    const Configuration configuration = evaluator.bind(choose(listed.problem)).value();
    const double bytes = peers.floor_bytes.value_or(evaluator.real(kernel.spec->floor_bytes));
    report.cases.push_back({listed, configuration, race(harness, timer, workload, configuration, peers.all),
                            bytes / report.ceilings.bytes_per_us, report.ceilings.arithmetic_floor_us(evaluator),
                            peers.own_preparation_us});
    if (report.cases.back().peer() == nullptr) {
      note_absent_peers(report.cases);
      throw Error(fmt::format("no peer can do {}", describe(*kernel.spec, listed.problem)));
    }
    bar->update(static_cast<double>(report.cases.size()) / static_cast<double>(problems.size()),
                fmt::format("{} of {} problems", report.cases.size(), problems.size()));
  }
  bar.reset();
  note_absent_peers(report.cases);
  print_report(*kernel.spec, report, arguments.json);
  return 0;
}

}  // namespace
}  // namespace foretune

extern "C" [[gnu::visibility("default")]] int foretune_bench(int count, char** words, foretune::AskScript script) {
  return foretune::run_program(
      count, words, [&](const foretune::Arguments& arguments) { return foretune::bench(arguments, script); });
}
