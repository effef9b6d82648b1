// foretune-bench: the `bench` command, in a program of its own because it links the vendor libraries.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "cli/bench/ceilings.hpp"
#include "cli/bench/race.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/program.hpp"
#include "collector/collector.hpp"

namespace foretune {
namespace {

using PeerMaker = std::vector<Peer>(const PeerInputs&);

struct Case {
  Problem problem;
  Configuration configuration;
  RaceResult result;
  double memory_floor_us;
  double arithmetic_floor_us;

  double floor_us() const { return std::max(memory_floor_us, arithmetic_floor_us); }
  const std::pair<const std::string, double>& peer() const {
    return *std::min_element(result.peers_us.begin(), result.peers_us.end(),
                             [](const auto& a, const auto& b) { return a.second < b.second; });
  }
  double speedup() const { return peer().second / result.time_us; }
};

PeerMaker* peer_maker(const Target& target) {
  static const std::map<std::string, PeerMaker*> makers = {{"conv2d", conv2d_peers}};
  if (!target.is_builtin)
    throw InputError("only built-in kernels have vendor peers; 'foretune compare --live' times a kernel of your own");
  return makers.at(target.name);
}

double geomean_speedup(const std::vector<Case>& cases) {
  double log_sum = 0;
  for (const Case& each : cases) log_sum += std::log(each.speedup());
  return std::exp(log_sum / static_cast<double>(cases.size()));
}

Document to_document(const Spec& spec, const Case& each) {
  Document peers = Document::table();
  for (const auto& [name, time_us] : each.result.peers_us) peers.set(name, time_us);
  return Document::table({{"problem", to_record(spec, each.problem)},
                          {"time_us", each.result.time_us},
                          {"peer", each.peer().first},
                          {"peer_us", each.peer().second},
                          {"floor_us", each.floor_us()},
                          {"error", each.result.error},
                          {"bound", each.arithmetic_floor_us > each.memory_floor_us ? "arithmetic" : "memory"},
                          {"config", to_record(spec, each.configuration)},
                          {"peers_us", peers}});
}

void print_cases(const Spec& spec, const std::vector<Case>& cases) {
  std::vector<std::vector<std::string>> rows = {{"problem", "fastest peer", "µs", "peer µs", "floor µs", "speed-up"}};
  const auto time = [](double time_us) { return fmt::format("{:.1f}", time_us); };
  for (const Case& each : cases) {
    rows.push_back({describe(spec, each.problem), each.peer().first, time(each.result.time_us),
                    time(each.peer().second), time(each.floor_us()), fmt::format("{:.2f}", each.speedup())});
  }
  print_table(rows, 2);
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

int bench(const Arguments& arguments) {
  const Target target = find_target(arguments);
  const Kernel& kernel = target.runnable();
  const Spec& spec = *kernel.spec;
  PeerMaker* const make_peers = peer_maker(target);
  std::vector<ListedProblem> problems = listed_or_test_problems(target, spec, arguments);
  std::set<Problem> seen;
  std::erase_if(problems, [&](const ListedProblem& listed) { return !seen.insert(listed.problem).second; });
  const RigSettings settings = rig_settings(arguments);
  Harness harness(settings.gpu);
  check_problems(spec, harness.device(), problems);
  const Chooser choose = chooser_for(target, harness.device(), arguments);
  Timer timer(harness, settings);
  const Ceilings ceilings = measure_ceilings(harness, timer);

  std::vector<Case> cases;
  std::optional<ProgressBar> bar(std::in_place, "timing");
  for (const ListedProblem& listed : problems) {
    Workload workload(harness, kernel, listed);
    Evaluator evaluator = workload.evaluator();
    const Configuration configuration = evaluator.bind(choose(listed.problem)).value();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto peers =
        make_peers({evaluator, [&](std::string_view name) { return reinterpret_cast<void*>(workload.address(name)); },
                    harness.stream()});
    cases.push_back({listed.problem, configuration, race(harness, timer, workload, configuration, peers),
                     ceilings.memory_floor_us(evaluator), ceilings.arithmetic_floor_us(evaluator)});
    if (cases.back().result.peers_us.empty())
      throw Error(fmt::format("no peer can do {}", describe(spec, listed.problem)));
    bar->update(static_cast<double>(cases.size()) / static_cast<double>(problems.size()),
                fmt::format("{} of {} problems", cases.size(), problems.size()));
  }
  bar.reset();

  const auto [slowest, fastest] = std::minmax_element(
      cases.begin(), cases.end(), [](const Case& a, const Case& b) { return a.speedup() < b.speedup(); });
  if (!arguments.json) {
    print_cases(spec, cases);
    fmt::print(
        "{} on {}, {} L2, timed with {}: geometric mean speed-up {:.3f} over {} problems, from {:.2f} to {:.2f}\n",
        spec.name, harness.device().name, to_string(settings.cache), timer.name(), geomean_speedup(cases), cases.size(),
        slowest->speedup(), fastest->speedup());
    return 0;
  }
  Document::Array listed;
  for (const Case& each : cases) listed.push_back(to_document(spec, each));
  print_json(Document::table({{"device", harness.device().name},
                              {"geomean_speedup", geomean_speedup(cases)},
                              {"worst_speedup", slowest->speedup()},
                              {"best_speedup", fastest->speedup()},
                              {"cache", to_string(settings.cache)},
                              {"timer", timer.name()},
                              {"configurations", arguments.db.empty() ? "predicted" : "measured winners"},
                              {"copy_gb_per_s", ceilings.bytes_per_us / 1e3},
                              {"tensor_tflops", ceilings.tensor_operations_per_us / 1e6},
                              {"fp32_tflops", ceilings.fp32_operations_per_us / 1e6},
                              {"cases", listed}}));
  return 0;
}

}  // namespace
}  // namespace foretune

int main(int count, char** words) { return foretune::run_program(count, words, foretune::bench); }
