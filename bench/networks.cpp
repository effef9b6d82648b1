#include "bench/networks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <set>

#include "bench/ceilings.hpp"
#include "cli/console.hpp"
#include "datasets/text/compression.hpp"
#include "foretune/runner.hpp"
#include "kernels/sparse/pattern.hpp"
#include "kernels/sparse_dnn/layers.hpp"
#include "kernels/sparse_dnn/peer_cusparse.hpp"
#include "predictor/base/clock.hpp"
#include "tuner/comparison.hpp"
#include "tuner/network_files.hpp"
#include "tuner/target.hpp"

namespace foretune {
namespace {

using namespace tuner;

constexpr int timed_runs = 3;
constexpr std::int64_t pruned_layers = 24;
constexpr std::int64_t pruned_rows = 60'000;
constexpr std::int64_t savings_neurons = 4096;
constexpr std::int64_t savings_layers = 480;

struct Timed {
  Timed(const SparseLayers& layers, LayerRule rule, const SparseMatrix& input, const NetworkOptions& options = {}) {
    const auto start = std::chrono::steady_clock::now();
    const SparseNetwork network(layers, rule, options);
    preparation_seconds = seconds_since(start);
    result = network.infer(input, {.repeats = timed_runs});
    rate = static_cast<double>(input.rows) * static_cast<double>(network.weights()) / result.seconds / 1e12;
  }

  Inference result;
  double preparation_seconds, rate;
};

class NetworkBench {
 public:
  explicit NetworkBench(const BenchOptions& options) : options_(options) {
    Harness harness(options.backend.gpu);
    Timer timer(harness, rig_settings(options.backend));
    bytes_per_us_ = measure_ceilings(harness, timer).bytes_per_us;
  }

  void challenge(std::int64_t neurons, const SparseLayers& layers, const std::vector<std::int64_t>& depths) {
    const std::string name = options_.input.empty() ? "graph_challenge/images-1024-60000.bits.xz" : options_.input;
    const auto file = find_operand(name);
    if (!file) throw InputError(missing_operand(name) + "; give --input");
    const SparseMatrix input = read_network_input(*file, neurons);
    const LayerRule rule{challenge_bias(neurons).value_or(-0.3F)};
    for (const auto& [depth, peer] : infer_with_cusparse(layers, rule, input, depths))
      add(cases_, {{"neurons", neurons}, {"layers", depth}}, input, Timed({depth, layers.layer}, rule, input), peer);
    if (neurons == savings_neurons && layers.count >= savings_layers)
      measure_savings({savings_layers, layers.layer}, rule, input);
  }

  void pruned(const std::string& name, const SparseMatrix& pattern) {
    Random random(1);
    SparseMatrix input{pruned_rows, pattern.cols,
                       random_offsets({pruned_rows, pruned_rows * pattern.cols / 4, 0, pattern.cols}, false, random)};
    input.columns = random_columns(input.offsets, input.cols, 1, random);
    input.values.resize(input.columns.size());
    for (float& value : input.values) value = static_cast<float>(random.uniform(0.1, 4));
    const SparseLayers layers = layers_like(pattern, pruned_layers);
    add(pruned_, {{"matrix", name}, {"layers", pruned_layers}}, input, Timed(layers, {0.01F}, input),
        infer_with_cusparse(layers, {0.01F}, input, {pruned_layers}).at(pruned_layers));
  }

  void print() const {
    const Document report = Document::table({{"device", current_device().name},
                                             {"geomean_speedup", geomean_speedup(cases_)},
                                             {"cases", cases_},
                                             {"pruned_geomean_speedup", geomean_speedup(pruned_)},
                                             {"pruned", pruned_},
                                             {"savings", savings_}});
    if (options_.json) return print_json(report);
    for (const auto* cases : {&cases_, &pruned_}) {
      std::vector<std::vector<std::string>> rows = {{"network", "layers", "survivors", "ms", "cuSPARSE ms", "speed-up",
                                                     "TeraEdges/s", "over live rows", "preparation s"}};
      for (const Document& each : *cases) {
        const auto number = [&](const char* key, double unit = 1) {
          return fmt::format("{:.2f}", each[key].real() / unit);
        };
        const Record problem = each["problem"].record();
        rows.push_back({problem[0].value.text(), problem[1].value.text(), each["survivors"].value().text(),
                        number("time_us", 1e3), number("peer_us", 1e3), number("peer_us", each["time_us"].real()),
                        number("tera_edges_per_second"), number("live_tera_edges_per_second"),
                        number("preparation_us", 1e6)});
      }
      if (cases->empty()) continue;
      print_table(rows);
      fmt::print("geometric mean on {}: {:.2f} times cuSPARSE\n\n", report["device"].text(), *geomean_speedup(*cases));
    }
    for (const Document& each : savings_)
      fmt::print("{:.0f} TeraEdges/s without {}\n", each["tera_edges_per_second"].real(), each["without"].text());
  }

 private:
  static std::optional<double> geomean_speedup(const Document::Array& cases) {
    std::vector<double> ratios;
    for (const Document& each : cases) ratios.push_back(each["peer_us"].real() / each["time_us"].real());
    return ratios.empty() ? std::nullopt : std::optional(summarise(ratios).geomean);
  }

  // The error is the share of rows on whose fate the two disagree. The floor is that of reading the input.
  void add(Document::Array& cases, const Record& problem, const SparseMatrix& input, const Timed& own,
           const Inference& peer) const {
    std::vector<std::int64_t> disputed;
    std::ranges::set_symmetric_difference(own.result.categories, peer.categories, std::back_inserter(disputed));
    cases.push_back(Document::table({{"problem", problem},
                                     {"time_us", 1e6 * own.result.seconds},
                                     {"peer", "cuSPARSE"},
                                     {"peer_us", 1e6 * peer.seconds},
                                     {"floor_us", 8 * static_cast<double>(input.values.size()) / bytes_per_us_},
                                     {"error", static_cast<double>(disputed.size()) / static_cast<double>(input.rows)},
                                     {"survivors", own.result.categories.size()},
                                     {"tera_edges_per_second", own.rate},
                                     {"live_tera_edges_per_second", own.result.live_edges / own.result.seconds / 1e12},
                                     {"preparation_us", 1e6 * own.preparation_seconds}}));
    note(fmt::format("{}: {:.3g} s against cuSPARSE's {:.3g}; they disagree on {} rows", describe(problem),
                     own.result.seconds, peer.seconds, disputed.size()));
  }

  // Merging leaves the other savings of the weights little to do, so they are also measured without it.
  void measure_savings(const SparseLayers& layers, LayerRule rule, const SparseMatrix& input) {
    for (const bool merges : {true, false}) {
      for (const auto& [name, saving] : network_savings) {
        if (merges && saving == &NetworkOptions::merge_columns) continue;
        NetworkOptions network{.merge_columns = merges};
        network.*saving = false;
        const Timed timed(layers, rule, input, network);
        savings_.push_back(Document::table(
            {{"without", merges || saving == &NetworkOptions::merge_columns ? name : fmt::format("merging, {}", name)},
             {"survivors", timed.result.categories.size()},
             {"tera_edges_per_second", timed.rate}}));
      }
    }
  }

  const BenchOptions& options_;
  double bytes_per_us_;
  Document::Array cases_, pruned_, savings_;
};

}  // namespace

void bench_networks(const BenchOptions& options) {
  if (!options.model.empty()) Runner::builtin("sparse_dnn").use_model(options.model);
  NetworkBench bench(options);
  if (!options.generate.empty()) {
    const NetworkSource source = find_network("", options.generate, {});
    bench.challenge(source.inputs, source.layers, {source.layers.count});
    return bench.print();
  }
  if (options.problems.empty()) {
    for (const std::int64_t neurons : {1024, 4096, 16'384, 65'536})
      bench.challenge(neurons, SparseLayers::generate(neurons, 1920), {120, 480, 1920});
  }
  const Target target(options.kernel, console());
  std::set<std::string> seen;
  for (const ListedProblem& listed : target.problems_or_tests(*target.runnable().spec, options.problems)) {
    const auto file =
        listed.operand.empty() || !seen.insert(listed.operand).second ? std::nullopt : find_operand(listed.operand);
    if (!file) continue;
    const SparseMatrix pattern = SparseMatrix::parse(read_input(*file), listed.operand);
    if (pattern.rows == pattern.cols) bench.pruned(listed.operand, pattern);
  }
  bench.print();
}

}  // namespace foretune
