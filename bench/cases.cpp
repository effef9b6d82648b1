#include "bench/cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/console.hpp"
#include "tuner/comparison.hpp"

namespace foretune {
namespace {

struct Speedups {
  explicit Speedups(const std::vector<double>& all)
      : count(all.size()),
        geomean(tuner::summarise(all).geomean),
        worst(std::ranges::min(all)),
        best(std::ranges::max(all)) {}

  std::size_t count;
  double geomean, worst, best;
};

// Over each peer, in the cases that it ran; and, under no name, over the fastest in each case.
std::map<std::string, Speedups> speedups_of(const std::vector<BenchCase>& cases) {
  std::map<std::string, std::vector<double>> ratios;
  for (const BenchCase& each : cases) {
    ratios[""].push_back(each.speedup());
    for (const auto& [name, peer] : each.result.peers) ratios[name].push_back(peer.time_us / each.result.time_us);
  }
  return {ratios.begin(), ratios.end()};
}

Document to_document(const Spec& spec, const BenchCase& each) {
  Document peers = Document::table();
  for (const auto& [name, peer] : each.result.peers) peers.set(name, peer.time_us);
  Document document =
      Document::table({{"problem", to_record(spec, each.problem.problem)},
                       {"time_us", each.result.time_us},
                       {"peer", each.peer()->first},
                       {"peer_us", each.peer()->second.time_us},
                       {"floor_us", each.floor_us()},
                       {"error", each.result.error},
                       {"bound", each.arithmetic_floor_us > each.memory_floor_us ? "arithmetic" : "memory"},
                       {"config", to_record(spec, each.configuration)},
                       {"peers_us", peers},
                       {"preparation_us", each.preparation_us},
                       {"peer_preparation_us", each.peer()->second.preparation_us}});
  if (!each.problem.operand.empty()) document.set("operand", each.problem.operand);
  return document;
}

void print_as_json(const Spec& spec, const BenchReport& report) {
  const std::map<std::string, Speedups> speedups = speedups_of(report.cases);
  Document by_peer = Document::table();
  for (const auto& [name, over] : speedups) {
    if (!name.empty())
      by_peer.set(name,
                  Document::table(
                      {{"cases", over.count}, {"geomean", over.geomean}, {"worst", over.worst}, {"best", over.best}}));
  }
  Document::Array cases;
  for (const BenchCase& each : report.cases) cases.push_back(to_document(spec, each));
  print_json(Document::table({{"device", report.device},
                              {"geomean_speedup", speedups.at("").geomean},
                              {"worst_speedup", speedups.at("").worst},
                              {"best_speedup", speedups.at("").best},
                              {"by_peer", by_peer},
                              {"cache", report.cache},
                              {"timer", report.timer},
                              {"configurations", report.is_predicted ? "predicted" : "measured winners"},
                              {"copy_gb_per_s", report.ceilings.bytes_per_us / 1e3},
                              {"tensor_tflops", report.ceilings.tensor_operations_per_us / 1e6},
                              {"fp32_tflops", report.ceilings.fp32_operations_per_us / 1e6},
                              {"cases", cases}}));
}

}  // namespace

const std::pair<const std::string, RaceResult::PeerTime>* BenchCase::peer() const {
  const auto rank = [](const auto& each) { return std::pair(!each.second.counts, each.second.time_us); };
  return result.peers.empty() ? nullptr : &*std::ranges::min_element(result.peers, {}, rank);
}

void print_report(const Spec& spec, const BenchReport& report, bool as_json) {
  if (as_json) return print_as_json(spec, report);
  const auto time = [](double time_us) { return fmt::format("{:.1f}", time_us); };
  const auto ratio = [](double speedup) { return fmt::format("{:.2f}", speedup); };
  std::vector<std::vector<std::string>> rows = {{"problem", "fastest peer", "µs", "peer µs", "floor µs", "speed-up"}};
  for (const BenchCase& each : report.cases) {
    rows.push_back({describe(spec, each.problem.problem), each.peer()->first, time(each.result.time_us),
                    time(each.peer()->second.time_us), time(each.floor_us()), ratio(each.speedup())});
  }
  print_table(rows, 2);
  fmt::print("\n{} on {}: {}, {} L2, timed with {}\n", spec.name, report.device,
             report.is_predicted ? "predicted" : "measured winners", report.cache, report.timer);
  rows = {{"speed-up over", "cases", "geomean", "worst", "best"}};
  for (const auto& [name, over] : speedups_of(report.cases))
    rows.push_back({name.empty() ? "the fastest peer" : name, std::to_string(over.count), ratio(over.geomean),
                    ratio(over.worst), ratio(over.best)});
  print_table(rows);
}

}  // namespace foretune
