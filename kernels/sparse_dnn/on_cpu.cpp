// The plain version, which shares nothing with the GPU's but the checks.
#include <algorithm>
#include <chrono>

#include "kernels/sparse_dnn/layers.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

struct Row {
  std::int64_t name;
  std::vector<std::pair<std::int32_t, float>> entries;
};

void apply(const SparseMatrix& layer, LayerRule rule, Row& row) {
  thread_local std::vector<float> sums;
  sums.assign(layer.cols, 0);
  for (const auto& [input, activation] : row.entries) {
    for (std::int32_t i = layer.offsets[input]; i < layer.offsets[input + 1]; ++i)
      sums[layer.columns[i]] += activation * layer.values[i];
  }
  row.entries.clear();
  for (std::int32_t output = 0; output < layer.cols; ++output) {
    if (sums[output] != 0 && sums[output] + rule.bias > 0)
      row.entries.emplace_back(output, std::min(sums[output] + rule.bias, rule.cap));
  }
}

}  // namespace

Inference infer_on_cpu(const SparseLayers& layers, LayerRule rule, const SparseMatrix& input) {
  check_network(layers, rule);
  SparseMatrix layer = checked_layer(layers, 0);
  check_input(input, layer.rows);
  std::vector<Row> rows;
  for (std::int64_t name = 0; name < input.rows; ++name) {
    if (input.offsets[name] < input.offsets[name + 1]) rows.push_back({name, {}});
    for (std::int32_t i = input.offsets[name]; i < input.offsets[name + 1]; ++i)
      rows.back().entries.emplace_back(input.columns[i], input.values[i]);
  }

  Inference result;
  for (std::int64_t index = 0; index < layers.count; ++index) {
    if (const std::int64_t earlier_outputs = layer.cols; index > 0) {
      layer = checked_layer(layers, index);
      check_fit(index, layer.rows, earlier_outputs);
    }
    const auto start = std::chrono::steady_clock::now();
    in_parallel(rows.size(), [&](std::size_t i) { apply(layer, rule, rows[i]); });
    std::erase_if(rows, [](const Row& row) { return row.entries.empty(); });
    result.seconds += seconds_since(start);
    result.live_edges += static_cast<double>(rows.size() * layer.values.size());
  }
  result.activations.resize(rows.size() * layer.cols);
  for (const Row& row : rows) {
    for (const auto& [output, value] : row.entries)
      result.activations[result.categories.size() * layer.cols + output] = value;
    result.categories.push_back(row.name);
  }
  return result;
}

}  // namespace foretune
