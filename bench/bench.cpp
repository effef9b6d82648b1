// The `bench` command, in a library of its own because it links the vendor libraries.
#include <fmt/format.h>

#include <map>
#include <set>

#include "bench/cases.hpp"
#include "bench/networks.hpp"
#include "bench/options.hpp"
#include "bench/script_peers.hpp"
#include "cli/console.hpp"
#include "collector/collector.hpp"
#include "collector/gpu/workload.hpp"
#include "datasets/text/json.hpp"
#include "tuner/target.hpp"

namespace foretune {
namespace {

using namespace tuner;

Peers peers_for(const Harness& harness, const std::string& kernel, const PeerInputs& inputs, AskScript script) {
  Peers peers = peer_makers().contains(kernel) ? peer_makers().at(kernel)(inputs) : Peers{};
  if (script == nullptr) return peers;
  const auto turn = harness.take_turn();  // a library may time its own kernels here
  try {
    for (Peer& peer : script_peers(script, inputs)) peers.all.push_back(std::move(peer));
  } catch (const Error& error) {
    peers.all.push_back({"PyTorch", [error] { throw error; }});
  }
  return peers;
}

using Chooser = std::function<Record(const Problem&)>;

Chooser chooser_for(const Target& target, const Device& device, const BenchOptions& options) {
  const std::shared_ptr<const Spec> spec = target.runnable().spec;
  if (options.winners.empty()) {
    return [spec, predictor = target.predictor(target.models_to_launch(options.model), device)](
               const Problem& problem) { return predictor.predict(to_record(*spec, problem)).configuration(); };
  }
  const Store store = Store::read(options.winners);
  const Table table = target.table(store, select_series(store, target.name, {device.name}));
  std::map<Problem, Record> winners;
  for (const Sweep& sweep : table.sweeps) winners[sweep.problem] = to_record(*spec, table.configurations[sweep.winner]);
  return [spec, winners, origin = store.origin()](const Problem& problem) {
    if (!winners.contains(problem))
      throw InputError(fmt::format("{} has no sweep of {}", origin, describe(*spec, problem)));
    return winners.at(problem);
  };
}

std::vector<ListedProblem> problems_to_time(const Target& target, const BenchOptions& options) {
  std::vector<ListedProblem> problems = target.problems_or_tests(*target.runnable().spec, options.problems);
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

int bench(const BenchOptions& options, AskScript script) {
  const Target target(options.kernel, console());
  const Kernel& kernel = target.runnable();
  if (!target.is_builtin)
    throw InputError("only built-in kernels have vendor peers; 'foretune compare --live' times a kernel of your own");
  if (target.name == "sparse_dnn") {
    bench_networks(options);
    return 0;
  }
  if (script == nullptr && has_pytorch_peers(target.name))
    note("PyTorch's peers are missing: python3, or $FORETUNE_PYTHON, has no PyTorch with CUDA");
  const std::vector<ListedProblem> problems = problems_to_time(target, options);
  const RigSettings settings = rig_settings(options.backend);
  Harness harness(settings.gpu);
  check_problems(*kernel.spec, harness.device(), problems);
  const Chooser choose = chooser_for(target, harness.device(), options);
  const bool has_model = !shipped_models(target.name).empty();
  Timer timer(harness, settings);
  BenchReport report{harness.device().name, to_string(settings.cache), timer.name(), options.winners.empty(),
                     measure_ceilings(harness, timer)};

  for (const ListedProblem& listed : problems) {
    Workload workload(harness, kernel, listed);
    Evaluator evaluator = workload.evaluator();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto buffer = [&](std::string_view name) { return reinterpret_cast<void*>(workload.address(name)); };
    const Peers peers =
        peers_for(harness, target.name, {evaluator, buffer, harness.stream(), has_model, workload.operand()}, script);
    const Configuration configuration = evaluator.bind(choose(listed.problem)).value();
    const double bytes = peers.floor_bytes.value_or(evaluator.real(kernel.spec->floor_bytes));
    report.cases.push_back({listed, configuration, race(harness, timer, workload, configuration, peers.all),
                            bytes / report.ceilings.bytes_per_us, report.ceilings.arithmetic_floor_us(evaluator),
                            peers.own_preparation_us});
    if (report.cases.back().peer() == nullptr) {
      note_absent_peers(report.cases);
      throw Error(fmt::format("no peer can do {}", describe(*kernel.spec, listed.problem)));
    }
    console().report({"timing", static_cast<double>(report.cases.size()) / static_cast<double>(problems.size()),
                      fmt::format("{} of {} problems", report.cases.size(), problems.size())});
  }
  note_absent_peers(report.cases);
  print_report(*kernel.spec, report, options.json);
  return 0;
}

}  // namespace
}  // namespace foretune

extern "C" [[gnu::visibility("default")]] int foretune_bench(const char* request, foretune::AskScript script) {
  using namespace foretune;
  return exit_status_of([&] {
    const Document parsed = parse_json(request, "the request");
    BenchOptions options{.json = parsed["json"].boolean()};
    tuner::read_flags(bench_flags(options), parsed["options"]);
    return bench(options, script);
  });
}
