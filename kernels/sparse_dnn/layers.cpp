#include "kernels/sparse_dnn/layers.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

#include "kernels/sparse/pattern.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::int64_t max_neurons = (1 << 24) - 32;
constexpr std::int64_t max_layers = 100'000;
constexpr std::int32_t challenge_copies = 16;

float largest_magnitude(const SparseMatrix& matrix) {
  check_matrix(matrix);
  std::uint32_t largest = 0;  // as bits, by which NaN is larger still than infinity
  for (const float value : matrix.values) largest = std::max(largest, std::bit_cast<std::uint32_t>(std::abs(value)));
  if (std::isfinite(std::bit_cast<float>(largest))) return std::bit_cast<float>(largest);
  const auto bad = std::find_if(matrix.values.begin(), matrix.values.end(), [](float x) { return !std::isfinite(x); }) -
                   matrix.values.begin();
  const auto row = std::upper_bound(matrix.offsets.begin(), matrix.offsets.end(), bad) - matrix.offsets.begin();
  throw InputError(concat("the value in row ", row, ", column ", matrix.columns[bad] + 1, " is not finite"));
}

// For each run of layers, which neuron of the rule each row of the weights is.
std::vector<std::vector<std::int32_t>> challenge_ranks(std::int64_t neurons, std::int64_t runs) {
  std::vector<std::vector<std::int32_t>> ranks(runs, std::vector<std::int32_t>(neurons));
  std::iota(ranks.front().begin(), ranks.front().end(), 0);
  std::mt19937 twister(5489);
  std::vector<std::pair<std::uint64_t, std::int32_t>> draws(neurons);
  for (std::int64_t run = 1; run < runs; ++run) {
    for (std::int32_t i = 0; i < neurons; ++i) {
      const std::uint64_t upper = twister() >> 5;
      draws[i] = {upper << 26 | twister() >> 6, i};
    }
    std::sort(draws.begin(), draws.end());
    for (std::int32_t i = 0; i < neurons; ++i) ranks[run][draws[i].second] = i;
  }
  return ranks;
}

}  // namespace

SparseLayers SparseLayers::of(std::vector<SparseMatrix> matrices) {
  const std::int64_t count = std::ssize(matrices);
  return {count, [all = std::make_shared<std::vector<SparseMatrix>>(std::move(matrices))](std::int64_t index) {
            return all->at(index);
          }};
}

SparseLayers SparseLayers::generate(std::int64_t neurons, std::int64_t count) {
  if (neurons < 64 || neurons > 1 << 20 || !std::has_single_bit(static_cast<std::uint64_t>(neurons)))
    throw InputError(concat("a generated network has a power of two of neurons, from 64 to 1,048,576, not ", neurons));
  if (count < 1 || count > max_layers || count * neurons > std::int64_t{1} << 31)
    throw InputError(
        concat("a generated network has 1 to ", with_commas(max_layers), " layers, and up to 2^31 neurons in all"));
  const auto period = static_cast<std::int32_t>(neurons / challenge_copies);
  const std::int64_t run = std::ilogb(period);
  return {count, [=, ranks = std::make_shared<const std::vector<std::vector<std::int32_t>>>(
                         challenge_ranks(neurons, (count + run - 1) / run))](std::int64_t index) {
            SparseMatrix layer{neurons, neurons};
            layer.columns.reserve(2 * challenge_copies * neurons);
            for (const std::int32_t rank : ranks->at(index / run)) {
              const auto [low, high] = std::minmax({rank % period, (rank + period - (1 << index % run)) % period});
              for (std::int32_t first = 0; first < neurons; first += period) {
                layer.columns.push_back(first + low);
                layer.columns.push_back(first + high);
              }
              layer.offsets.push_back(static_cast<std::int32_t>(layer.columns.size()));
            }
            layer.values.assign(layer.columns.size(), 1.0F / challenge_copies);
            return layer;
          }};
}

std::optional<float> challenge_bias(std::int64_t neurons) {
  switch (neurons) {
    case 1024: return -0.3F;
    case 4096: return -0.35F;
    case 16'384: return -0.4F;
    case 65'536: return -0.45F;
    default: return std::nullopt;
  }
}

SparseLayers layers_like(const SparseMatrix& pattern, std::int64_t count) {
  return {count, [pattern](std::int64_t index) {
            Random random(index);
            SparseMatrix weights = pattern;
            for (std::int32_t output = 0; output < pattern.rows; ++output) {
              const std::int32_t length = pattern.offsets[output + 1] - pattern.offsets[output];
              for (float& weight : std::span(weights.values).subspan(pattern.offsets[output], length))
                weight = static_cast<float>(random.uniform(-0.5, 2.5) / length);
            }
            return transposed(weights);
          }};
}

void check_network(const SparseLayers& layers, LayerRule rule) {
  if (layers.count < 1 || layers.count > max_layers || !layers.layer)
    throw InputError(concat("a network has 1 to ", with_commas(max_layers), " layers"));
  if (!(std::abs(rule.bias) <= 1e15F && rule.cap >= 1e-15F && rule.cap <= 1e15F))
    throw InputError(concat("the bias is ", double{rule.bias}, " and the cap ", double{rule.cap},
                            "; the cap must be positive, and neither above 1e15"));
}

SparseMatrix checked_layer(const SparseLayers& layers, std::int64_t index) {
  SparseMatrix layer = layers.layer(index);
  try {
    largest_magnitude(layer);
    if (std::min(layer.rows, layer.cols) < 1 || std::max(layer.rows, layer.cols) > max_neurons)
      throw InputError(
          concat("it is ", layer.rows, " by ", layer.cols, "; each must be from 1 to ", with_commas(max_neurons)));
  } catch (const InputError& error) {
    throw InputError(concat("layer ", index + 1, ": ", error.what()));
  }
  return layer;
}

void check_fit(std::int64_t index, std::int64_t inputs, std::int64_t earlier_outputs) {
  if (inputs != earlier_outputs)
    throw InputError(concat("layer ", index + 1, " has ", inputs, " inputs, but layer ", index, " has ",
                            earlier_outputs, " outputs"));
}

float check_input(const SparseMatrix& input, std::int64_t neurons) {
  try {
    if (input.cols != neurons)
      throw InputError(concat("it has ", input.cols, " columns, but the first layer has ", neurons, " inputs"));
    return largest_magnitude(input);
  } catch (const InputError& error) {
    throw InputError(concat("the input: ", error.what()));
  }
}

}  // namespace foretune
