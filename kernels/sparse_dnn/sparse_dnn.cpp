#include "foretune/sparse_dnn.hpp"

#include <algorithm>
#include <chrono>

#include "foretune/runner.hpp"
#include "kernels/sparse_dnn/encode.hpp"
#include "kernels/sparse_dnn/format.cuh"
#include "kernels/sparse_dnn/layers.hpp"
#include "kernels/sparse_dnn/live_rows.hpp"
#include "kernels/sparse_dnn/prepare.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t streamed_layers = 4;
constexpr std::int64_t max_batch_rows = 1 << 22;

std::vector<int> checked_devices(const NetworkOptions& options) {
  if (options.devices.empty()) return {current_gpu()};
  for (const int device : options.devices) gpu_properties(device);  // refuses one that is missing, before any preparing
  return options.devices;
}

// Each in a thread of its own, so the caller's current context stays as it is.
void on_each(const std::vector<int>& devices, const std::function<void(std::size_t)>& work) {
  in_parallel(
      devices.size(),
      [&](std::size_t i) {
        use_gpu(devices[i]);
        work(i);
      },
      devices.size());
}

PreparedNetwork prepare_for(int device, const SparseLayers& layers, const NetworkOptions& options) {
  std::optional<Predictor> predictor;
  on_each({device}, [&](std::size_t) { predictor = Runner::builtin("sparse_dnn").predictor(); });
  return {layers, options, predictor.value()};
}

void append_to(Inference& all, const Inference& part) {
  all.categories.insert(all.categories.end(), part.categories.begin(), part.categories.end());
  all.activations.insert(all.activations.end(), part.activations.begin(), part.activations.end());
  all.live_edges += part.live_edges;
}

}  // namespace

struct SparseNetwork::State {
  struct Copy {
    DeviceMemory weights;
    OwnedStream stream;
  };

  State(const SparseLayers& layers, LayerRule layer_rule, const NetworkOptions& network_options)
      : options(network_options),
        devices(checked_devices(options)),
        network(prepare_for(devices.front(), layers, options)),
        rule(layer_rule),
        scale(scale_towards(rule.cap, dnn::max_activation)),
        copies(devices.size()) {
    for (const LayerStructure& layer : network.structures) widest = std::max(widest, layer.outputs);
    on_each(devices, [&](std::size_t i) { copies[i] = {to_device(network.encoded), make_stream()}; });
    std::string().swap(network.encoded);  // assigning would keep the memory
  }

  Record problem_of(std::size_t first, std::size_t count, std::int64_t rows, float gain) const {
    Record problem = describe_layers(std::span(network.structures).subspan(first, count));
    problem.insert(
        problem.end(),
        {{"rows", rows}, {"gain", first == 0 ? gain : 1}, {"bias", rule.bias * scale}, {"cap", rule.cap * scale}});
    return problem;
  }

  // The model is asked about a few layers. If it keeps those on chip, so are all that follow and are no wider.
  void run_layers(const Copy& copy, LiveRows& rows, std::size_t first, std::size_t end, float gain) const {
    const Record pinned = options.keep_on_chip ? Record() : Record{{"SCHEDULE", "streamed"}};
    while (first < end) {
      std::size_t count = std::min(end - first, streamed_layers);
      Record problem = problem_of(first, count, rows.rows(), gain);
      if (first + count < end &&
          runner.prepare(std::vector<Field>(problem.begin(), problem.end()), pinned).value("SCHEDULE") != "streamed") {
        const std::int64_t outputs = problem[index_named(problem, "outputs").value()].value.integer();
        while (first + count < end && network.structures[first + count].outputs <= outputs) ++count;
        problem = problem_of(first, count, rows.rows(), gain);
      }
      const char* weights = static_cast<const char*>(copy.weights.pointer()) + network.bytes_before[first];
      runner.launch(std::vector<Field>(problem.begin(), problem.end()), pinned,
                    std::array<const void*, 3>{weights, rows.current(), rows.next()}, copy.stream.get());
      first += count;
      rows.advance(network.structures[first - 1].outputs);
    }
  }

  Inference run_once(const Copy& copy, LiveRows& rows, float input_scale) const {
    const auto start = std::chrono::steady_clock::now();
    const std::int64_t count = std::ssize(network.structures);
    Inference result;
    rows.start(input_scale);
    for (std::int64_t first = 0, end = 0; first < count && rows.rows() > 0; first = end) {
      end = std::min(first + layers_until_next_look(first, rows.rows() * network.structures[first].outputs), count);
      run_layers(copy, rows, first, end, scale / input_scale);
      if (end < count && !options.drop_dead_rows) continue;
      const std::int64_t weights =
          network.weights_before[end] - (options.drop_dead_rows ? network.weights_before[first] : 0);
      result.live_edges += static_cast<double>(rows.count_live()) * static_cast<double>(weights);
      if (end < count) rows.drop_dead();
    }
    result.categories = rows.live_names();
    result.seconds = seconds_since(start);
    return result;
  }

  std::vector<float> activations_of(const Copy& copy, const LiveRows& rows) const {
    const std::int64_t neurons = network.structures.back().outputs;
    const auto all = vector_from_bytes<float>(
        download(address_of(rows.current()), 4 * rows.padded_rows() * neurons, copy.stream.get()));
    std::vector<float> activations;
    for (const std::int64_t place : rows.live_places()) {
      for (const std::int32_t position : network.positions)
        activations.push_back(
            all[(place / dnn::tile_rows * neurons + position) * dnn::tile_rows + place % dnn::tile_rows] / scale);
    }
    return activations;
  }

  Inference run_batch(const Copy& copy, LiveRows rows, float input_scale, const InferOptions& infer) const {
    Inference result = run_once(copy, rows, input_scale);
    std::vector<double> times(std::max(infer.repeats, 0));
    for (double& seconds : times) seconds = run_once(copy, rows, input_scale).seconds;
    std::sort(times.begin(), times.end());
    if (!times.empty()) result.seconds = times[times.size() / 2];
    if (infer.keep_activations) result.activations = activations_of(copy, rows);
    return result;
  }

  // A row takes its input twice at most, and the widest layer twice here and up to four times in the workspace.
  std::int64_t batch_rows(std::size_t index, const SparseMatrix& input) const {
    if (options.batch_rows > 0) return std::min(options.batch_rows, max_batch_rows);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cuda().cuMemGetInfo(&free, &total), "asking for free memory");
    const std::int64_t row_bytes =
        4 * (input.cols + 6 * widest) + 16 * std::ssize(input.values) / std::max<std::int64_t>(input.rows, 1);
    const std::int64_t own =
        static_cast<std::int64_t>(free) / 10 * 9 / std::count(devices.begin(), devices.end(), devices[index]);
    return std::clamp<std::int64_t>(own / row_bytes / 32 * 32, 32, max_batch_rows);
  }

  const Runner& runner = Runner::builtin("sparse_dnn");
  NetworkOptions options;
  std::vector<int> devices;
  PreparedNetwork network;
  LayerRule rule;
  float scale;
  std::int64_t widest = 0;
  std::vector<Copy> copies;
};

SparseNetwork::SparseNetwork(const SparseLayers& layers, LayerRule rule, const NetworkOptions& options) {
  check_network(layers, rule);
  state_ = std::make_shared<const State>(layers, rule, options);
}

std::int64_t SparseNetwork::inputs() const { return state_->network.structures.front().inputs; }
std::int64_t SparseNetwork::outputs() const { return std::ssize(state_->network.positions); }
std::int64_t SparseNetwork::weights() const { return state_->network.weights_before.back(); }

Inference SparseNetwork::infer(const SparseMatrix& input, const InferOptions& options) const {
  // There is room for an entry to be given twice.
  const float input_scale = scale_towards(check_input(input, inputs()), dnn::max_activation / 2);
  std::vector<Inference> shares(state_->devices.size());
  on_each(state_->devices, [&](std::size_t index) {
    const auto bound = [&](std::size_t i) { return input.rows * static_cast<std::int64_t>(i) / std::ssize(shares); };
    const State::Copy& copy = state_->copies[index];
    const std::int64_t batch_rows = state_->batch_rows(index, input);
    for (std::int64_t first = bound(index); first < bound(index + 1); first += batch_rows) {
      const Inference part = state_->run_batch(copy,
                                               {input, first, std::min(first + batch_rows, bound(index + 1)),
                                                state_->widest, LiveRows::Layout::tiled, copy.stream.get()},
                                               input_scale, options);
      append_to(shares[index], part);
      shares[index].seconds += part.seconds;
    }
  });
  on_each(state_->devices, [&](std::size_t) { state_->runner.release_workspace(); });
  Inference all;
  for (const Inference& share : shares) {
    append_to(all, share);
    all.seconds = std::max(all.seconds, share.seconds);
  }
  return all;
}

}  // namespace foretune
