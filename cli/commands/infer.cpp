#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "foretune/runner.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "tuner/network_files.hpp"
#include "tuner/output_file.hpp"
#include "tuner/target.hpp"

namespace foretune::cli {
namespace {

struct InferOptions {
  std::string layers, generate, input, out, truth, model, devices = "0";
  std::optional<std::size_t> depth;
  std::optional<double> bias, cap;
  std::size_t batch_rows = 0;
  int repeats = 0;
  std::vector<std::string> without;
  bool reference = false;
};

Flags infer_flags(InferOptions& o) {
  static const std::string savings = [] {
    std::string names;
    for (const auto& saving : network_savings) names += concat(names.empty() ? "" : "|", saving.first);
    return names;
  }();
  return {{"--layers", &o.layers, "DIR", "A folder or tar archive of layers, such as n1024-l1.tsv"},
          {"--generate", &o.generate, "NEURONS,LAYERS", "Make a network by the Graph Challenge's rule"},
          {"--input!", &o.input, "FILE", "The input rows: tab-separated triples, Matrix Market, or .bits"},
          {"--out!", &o.out, "CATEGORIES", "The file to write: a row on each line, counted from 1"},
          {"--depth", &o.depth, "N", "Use only the first N layers"},
          {"--bias", &o.bias, "B", "The challenge's own for the number of neurons, if not given"},
          {"--cap", &o.cap, "C", "The largest activation (32)"},
          {"--truth", &o.truth, "FILE", "The rows that should survive; the exit status is 1 if others do"},
          {"--devices", &o.devices, "0,1,2", "The GPUs that share the work, or 'all'"},
          model_flag(o.model),
          {"--batch-rows", &o.batch_rows, "N", "The most rows on one GPU at a time; else what fits"},
          {"--repeats", &o.repeats, "N", "Time N more runs, so that compiling does not count"},
          {"--without", &o.without, savings, "Switch off a saving"},
          {"--reference", &o.reference, "", "Run the plain version, on the processor"}};
}

LayerRule rule_for(const InferOptions& options, std::int64_t neurons) {
  const std::optional<float> bias = options.bias ? std::optional<float>(options.bias) : challenge_bias(neurons);
  if (!bias) throw InputError(fmt::format("the challenge has no network of {} neurons, so give --bias", neurons));
  return {*bias, static_cast<float>(options.cap.value_or(32))};
}

NetworkOptions options_of(const InferOptions& options) {
  NetworkOptions network{parse_gpus(options.devices)};
  network.batch_rows = static_cast<std::int64_t>(options.batch_rows);
  for (const auto& [name, saving] : network_savings) network.*saving = std::ranges::count(options.without, name) == 0;
  return network;
}

std::size_t count_missing(const std::vector<std::int64_t>& wanted, const std::vector<std::int64_t>& from) {
  return std::ranges::count_if(wanted, [&](std::int64_t row) { return !std::ranges::binary_search(from, row); });
}

int infer(const InferOptions& options, const Invocation& invocation) {
  check_output(options.out, Writing::other, {options.input, options.truth, options.layers});
  const NetworkSource source = find_network(options.layers, options.generate, options.depth);
  const LayerRule rule = rule_for(options, source.inputs);
  const auto truth = options.truth.empty() ? std::nullopt : std::optional(read_categories(options.truth));
  const SparseMatrix input = read_network_input(options.input, source.inputs);

  const auto start = std::chrono::steady_clock::now();
  std::atomic<std::int64_t> weights = 0;
  const SparseLayers counted{source.layers.count, [&](std::int64_t index) {
                               SparseMatrix layer = source.layers.layer(index);
                               weights += std::ssize(layer.values);
                               return layer;
                             }};
  std::optional<SparseNetwork> network;
  if (!options.reference) {
    if (!has_gpu()) throw InputError("there is no GPU here; --reference runs on the processor");
    if (!options.model.empty()) Runner::builtin("sparse_dnn").use_model(options.model);
    network.emplace(counted, rule, options_of(options));
  }
  const double preparation_seconds = seconds_since(start);
  const Inference result =
      network ? network->infer(input, {.repeats = options.repeats}) : infer_on_cpu(counted, rule, input);

  std::string lines;
  for (const std::int64_t row : result.categories) lines += fmt::format("{}\n", row + 1);
  publish_file(options.out, lines);
  const double rate = static_cast<double>(input.rows) * static_cast<double>(weights) / result.seconds / 1e12;
  const bool matches = !truth || *truth == result.categories;
  if (invocation.json) {
    print_json(Document::table({{"rows", input.rows},
                                {"layers", counted.count},
                                {"weights", weights.load()},
                                {"survivors", result.categories.size()},
                                {"seconds", result.seconds},
                                {"preparation_seconds", preparation_seconds},
                                {"tera_edges_per_second", rate},
                                {"live_tera_edges_per_second", result.live_edges / result.seconds / 1e12},
                                {"matches_truth", truth ? Document(matches) : Document()}}));
  } else {
    fmt::print(
        "{} of {} rows survive {} layers{}\n{:.3g} s, after {:.3g} s of preparation: {:.4g} TeraEdges/s, or {:.4g} "
        "over live rows\n",
        with_commas(std::ssize(result.categories)), with_commas(input.rows), counted.count,
        truth && matches ? ", which matches the truth" : "", result.seconds, preparation_seconds, rate,
        result.live_edges / result.seconds / 1e12);
  }
  if (!matches)
    note(fmt::format("the answer differs from {}: {} rows are missing, and {} should not be there", options.truth,
                     count_missing(*truth, result.categories), count_missing(result.categories, *truth)));
  return matches ? 0 : 1;
}

}  // namespace

Command infer_command() {
  return command("infer", "Run a sparse deep network, and write the rows that survive", infer, infer_flags);
}

}  // namespace foretune::cli
