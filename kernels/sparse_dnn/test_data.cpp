// Layers to measure with: those of a generated network, those with a file's pattern, or else random ones.
#include <numeric>

#include "foretune/hook.hpp"
#include "kernels/sampling.hpp"
#include "kernels/sparse/pattern.hpp"
#include "kernels/sparse_dnn/arrange.hpp"
#include "kernels/sparse_dnn/encode.hpp"
#include "kernels/sparse_dnn/format.cuh"
#include "kernels/sparse_dnn/layers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Arranged = std::vector<SparseMatrix>;

// How many of a group use an input that any of them uses, if each does with this chance.
double sharing_at(double chance) { return dnn::group_size * chance / (1 - std::pow(1 - chance, dnn::group_size)); }

// All of a group's outputs use its core of inputs, and each draws the rest from the group's pool.
SparseMatrix random_layer(const Hook& hook, std::int64_t inputs, Random& random) {
  const std::int64_t outputs = hook.integer("outputs");
  const std::int64_t longest = std::min(hook.integer("longest"), inputs);
  const std::int64_t fan_in = std::min(hook.integer("fan_in"), inputs);
  const auto core = std::llround(hook.real("dense_share") * static_cast<double>(fan_in));
  double chance = 1e-4;
  while (chance < 1 && sharing_at(chance) < hook.real("sharing")) chance *= 1.1;
  const std::int64_t pool = std::clamp<std::int64_t>(std::llround(static_cast<double>(fan_in - core) / chance),
                                                     longest - core, inputs - core);

  // Reordering leaves outputs of like length together.
  std::vector<std::int32_t> lengths = random_offsets(
      {outputs, outputs * (fan_in - core), static_cast<double>(longest - fan_in) / 3, longest - core}, false, random);
  std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
  std::sort(lengths.begin(), lengths.end(), std::greater());
  std::vector<std::int32_t> chosen(inputs);
  std::iota(chosen.begin(), chosen.end(), 0);
  SparseMatrix layer{outputs, inputs};
  for (std::int64_t output = 0; output < outputs; ++output) {
    const std::int64_t length = core + lengths[output];
    const std::int64_t drawn = pool > inputs / 2 ? core : core + pool;
    for (std::int64_t i = 0; output % dnn::group_size == 0 && i < drawn; ++i)
      std::swap(chosen[i], chosen[random.between(i, inputs - 1)]);
    for (std::int64_t i = 0; i < length; ++i) {
      if (i >= core) std::swap(chosen[i], chosen[random.between(i, core + pool - 1)]);
      const double weight = random.uniform(-0.5, 2.5) / static_cast<double>(length);
      layer.columns.push_back(chosen[i]);
      layer.values.push_back(static_cast<float>(hook.integer("exact") != 0 ? std::round(weight * 256) / 256 : weight));
    }
    std::sort(layer.columns.end() - length, layer.columns.end());
    layer.offsets.push_back(static_cast<std::int32_t>(layer.columns.size()));
  }
  return layer;
}

// The layer before the first is arranged too, since it decides where the first one's inputs lie.
Arranged given_layers(const Hook& hook) {
  const std::int64_t first = hook.integer("first_layer");
  const std::int64_t end = first + hook.integer("layers");
  const SparseLayers layers =
      hook.operand_name().empty()
          ? SparseLayers::generate(hook.integer("neurons"), end)
          : layers_like(SparseMatrix::parse(hook.operand(), std::string(hook.operand_name())), end);
  Arranged arranged;
  for (ArrangedLayer& layer : arrange_layers(layers, std::max<std::int64_t>(first - 1, 0), end, nullptr,
                                             {.merge_columns = hook.integer("merged") != 0}))
    arranged.push_back(std::move(layer.weights));
  if (first > 0) arranged.erase(arranged.begin());
  return arranged;
}

Record fields_of(const Arranged& layers) {
  std::vector<LayerStructure> structures;
  for (const SparseMatrix& layer : layers) structures.push_back(structure_of(layer));
  return describe_layers(structures);
}

Arranged layers_for(const Hook& hook) {
  if (hook.operand_name().empty() && hook.integer("neurons") == 0) {
    Random random(hook.seed());
    Arranged layers = {random_layer(hook, hook.integer("inputs"), random)};
    if (hook.integer("layers") > 1)
      layers.resize(hook.integer("layers"), random_layer(hook, hook.integer("outputs"), random));
    return layers;
  }
  Arranged layers = given_layers(hook);
  for (const auto& [name, value] : fields_of(layers)) {
    if (value.kind() == Kind::integer && value.integer() != hook.integer(name))
      throw InputError(concat("the layers have ", name, '=', value.integer(), ", not ", hook.integer(name)));
  }
  // The reference takes all to be as wide as the widest.
  for (SparseMatrix& layer : layers) {
    layer.rows = hook.integer("outputs");
    layer.offsets.resize(layer.rows + 1, layer.offsets.back());
    if (&layer != layers.data()) layer.cols = layer.rows;
  }
  return layers;
}

}  // namespace

void sparse_dnn_segments(Hook& hook) {
  // Large batches are slow to sweep, so only some problems are.
  const bool is_large = Random(hook.seed() + 1).chance(0.3);
  const double max_products = is_large ? 5e9 : 2e9;
  const double max_activations = is_large ? 8e7 : 4e7;
  constexpr double max_weights = 3e6;
  Random random(hook.seed());
  const double kind = random.uniform();
  const bool is_pruned = kind < 0.3;
  const std::int64_t outputs = dnn::group_size * draw_round_size(random, is_pruned ? 8 : 3,
                                                                 is_pruned            ? 128
                                                                 : random.chance(0.3) ? 5000
                                                                                      : 300,
                                                                 2);
  const std::int64_t inputs =
      random.chance(0.7) ? outputs : std::min<std::int64_t>(outputs * random.pick({1, 2, 8, 8, 32, 32}) / 2, 80'000);
  const auto width = static_cast<double>(outputs);
  const double drawn = is_pruned     ? width * random.log_uniform(0.01, 0.5)
                       : kind < 0.42 ? random.log_uniform(1.5, 10)
                                     : random.log_uniform(10, 64);
  const double fan_in =
      std::ceil(std::min({drawn, static_cast<double>(std::min(inputs, outputs)) / 2, max_weights / 2 / width}));
  const double dense_share = kind < 0.72 ? 0 : kind < 0.9 ? 1 : random.uniform();
  const double sharing =
      std::max(sharing_at((1.001 - dense_share) * fan_in / static_cast<double>(inputs)) * random.uniform(1, 1.2),
               is_pruned ? 1 : random.log_uniform(0.7, 2.5));
  const double longest = dense_share == 1 || (!is_pruned && random.chance(0.4))
                             ? fan_in
                             : fan_in * random.log_uniform(1.2, is_pruned ? 6 : 10);
  const double most_layers =
      std::clamp(max_weights / width / fan_in, 1.0, std::max(inputs, outputs) <= 7000 ? 48.0 : 4.0);
  const std::int64_t layers =
      std::min<std::int64_t>(random.pick({1, 2, 3, 4, 4, 4, 6, 12, 48}), std::llround(most_layers));
  const double most_rows = std::min({max_products / width / fan_in / static_cast<double>(layers),
                                     max_activations / static_cast<double>(std::max(inputs, outputs)), 70'000.0});
  const double usual_rows = is_large ? most_rows / 5 : std::min(300.0, most_rows);
  set_integers(hook,
               {{"rows", draw_size(random, random.chance(0.2) ? 8 : usual_rows, most_rows)},
                {"layers", layers},
                {"inputs", inputs},
                {"outputs", outputs},
                {"fan_in", std::llround(fan_in)},
                {"longest", std::llround(std::clamp(static_cast<double>(std::min(inputs, outputs)), fan_in, longest))},
                {"exact", !is_pruned && random.chance(0.6)}});
  // Where the bias all but kills the rows, what is left of them is mostly rounding, and cannot be verified.
  hook.set_real("bias", layers > 12 ? -2 : -16);
  hook.set_real("dense_share", std::round(20 * dense_share) / 20);
  hook.set_real("sharing", dense_share == 1 ? 1 : std::round(20 * sharing) / 20);
}

void sparse_dnn_describe(Hook& hook) {
  for (const auto& [name, value] : fields_of(given_layers(hook))) {
    if (value.kind() == Kind::integer) {
      hook.set_integer(name, value.integer());
    } else {
      hook.set_real(name, value.real());
    }
  }
}

void sparse_dnn_prepare(Hook& hook) {
  auto* weights = reinterpret_cast<char*>(hook.bytes("weights").data());
  std::int32_t* offsets = hook.buffer<std::int32_t>("offsets").data();
  std::int32_t* const columns = hook.buffer<std::int32_t>("columns").data();
  float* const values = hook.buffer<float>("values").data();
  const Arranged& layers = made_once<Arranged>(hook, layers_for);
  std::string encoded;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const SparseMatrix& layer = layers[i];
    if (i == 0 || layer != layers[i - 1]) encoded = encode_layer(layer, hook.integer("THRESHOLD"));
    weights = std::ranges::copy(encoded, weights).out;
    const std::int32_t first = *offsets;
    std::ranges::copy(layer.columns, columns + first);
    std::ranges::copy(layer.values, values + first);
    for (std::int64_t output = 1; output <= layer.rows; ++output) *++offsets = first + layer.offsets[output];
  }
}

}  // namespace foretune
