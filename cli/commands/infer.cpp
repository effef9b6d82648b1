#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/network_files.hpp"
#include "foretune/runner.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

LayerRule rule_for(const Arguments& arguments, std::int64_t neurons) {
  const std::optional<float> bias = arguments.bias ? arguments.bias : challenge_bias(neurons);
  if (!bias) throw InputError(fmt::format("the challenge has no network of {} neurons, so give --bias", neurons));
  return {*bias, arguments.cap};
}

NetworkOptions options_of(const Arguments& arguments) {
  NetworkOptions options{chosen_gpus(arguments)};
  options.batch_rows = static_cast<std::int64_t>(arguments.batch_rows);
  for (const auto& [name, saving] : network_savings) options.*saving = std::ranges::count(arguments.without, name) == 0;
  return options;
}

std::size_t count_missing(const std::vector<std::int64_t>& wanted, const std::vector<std::int64_t>& from) {
  return std::ranges::count_if(wanted, [&](std::int64_t row) { return !std::ranges::binary_search(from, row); });
}

}  // namespace

int infer_command(const Arguments& arguments) {
  check_output(arguments.out, {arguments.input, arguments.truth, arguments.layers});
  const NetworkSource source = find_network(arguments);
  const LayerRule rule = rule_for(arguments, source.inputs);
  const auto truth = arguments.truth.empty() ? std::nullopt : std::optional(read_categories(arguments.truth));
  const SparseMatrix input = read_network_input(arguments.input, source.inputs);

  const auto start = std::chrono::steady_clock::now();
  std::atomic<std::int64_t> weights = 0;
  const SparseLayers counted{source.layers.count, [&](std::int64_t index) {
                               SparseMatrix layer = source.layers.layer(index);
                               weights += std::ssize(layer.values);
                               return layer;
                             }};
  std::optional<SparseNetwork> network;
  if (!arguments.reference) {
    if (!has_gpu()) throw InputError("there is no GPU here; --reference runs on the processor");
    if (!arguments.model.empty()) Runner::builtin("sparse_dnn").use_model(arguments.model);
    network.emplace(counted, rule, options_of(arguments));
  }
  const double preparation_seconds = seconds_since(start);
  const Inference result =
      network ? network->infer(input, {.repeats = arguments.repeats}) : infer_on_cpu(counted, rule, input);

  std::string lines;
  for (const std::int64_t row : result.categories) lines += fmt::format("{}\n", row + 1);
  publish_file(arguments.out, lines);
  const double rate = static_cast<double>(input.rows) * static_cast<double>(weights) / result.seconds / 1e12;
  const bool matches = !truth || *truth == result.categories;
  if (arguments.json) {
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
    note(fmt::format("the answer differs from {}: {} rows are missing, and {} should not be there", arguments.truth,
                     count_missing(*truth, result.categories), count_missing(result.categories, *truth)));
  return matches ? 0 : 1;
}

}  // namespace foretune
